"""`midge sim SCENE`. A kind of scene is one module here, with `add_arguments` and `run`, and one line in SCENES."""

import argparse
import importlib

# name: (module, summary). The modules are all imported for --help, so they import nothing heavy until `run`.
SCENES: dict[str, tuple[str, str]] = {
    "markers": ("midge.cli.sim_markers", "blinking LEDs in front of an event camera"),
    "intruders": ("midge.cli.sim_intruders", "people, animals and drones in a yard, seen from a drone"),
    "zoom": ("midge.cli.sim_zoom", "a camera that nears a photo"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    scenes = parser.add_subparsers(metavar="SCENE", required=True)
    for name, (module_name, summary) in SCENES.items():
        scene, module = scenes.add_parser(name, help=summary, description=summary), importlib.import_module(module_name)
        module.add_arguments(scene)
        scene.set_defaults(run_scene=module.run)


def run(arguments: argparse.Namespace) -> None:
    arguments.run_scene(arguments)
