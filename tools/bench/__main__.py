"""`python -m tools.bench [TOPIC ...]`. A topic is one module here, with `tables()`, and one line in TOPICS."""

import argparse
import importlib

import cv2

TOPICS = (
    "markers",
    "corners",
    "files",
    "filter",
    "intruders",
    "intruders_speed",
    "leds",
    "pose",
    "pico",
    "ttc",
    "ttc_pico",
    "closed_loop",
    "obstacles",
    "packets",
    "commands",
    "scaling",
)


def main() -> None:
    parser = argparse.ArgumentParser(description="Print midge's figures beside its peers', as Markdown.")
    parser.add_argument("topics", nargs="*", metavar="TOPIC", help=f"any of {', '.join(TOPICS)} (default: all)")
    topics = parser.parse_args().topics or TOPICS
    if unknown := set(topics) - set(TOPICS):
        parser.error(f"no such topic: {', '.join(unknown)}")
    cv2.setNumThreads(1)
    for topic in topics:
        for table in importlib.import_module(f"tools.bench.{topic}").tables():
            print(table.markdown(), flush=True)


main()
