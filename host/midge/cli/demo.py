import argparse

from midge.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_board_argument(parser, default="virtual")
    parser.add_argument("--report", default="midge-demo.html", metavar="F.html", help="default: midge-demo.html")


def run(arguments: argparse.Namespace) -> None:
    from midge.demos import scores

    print(f"Simulated scenes, scored against their truth. Board: {arguments.board}.")
    for score in scores(arguments.board, arguments.report):
        print(f"\n{score.job}: {score.scene}")
        for name, figure in score.figures.items():
            print(f"  {figure:>10}  {name}")
        if score.checked:
            print(f"  {score.checked:>10,}  inputs on which the board agrees with the host in every bit", flush=True)
    print(f"\nOpen {arguments.report} to see them.")
