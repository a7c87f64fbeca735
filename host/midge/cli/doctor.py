"""`midge doctor`."""

import argparse

from midge.errors import BoardError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", nargs="?", help="try camera:, webcam:N or board: instead")
    parser.add_argument("--board", default="auto", metavar="auto|virtual|PORT", help="the board to check")


def run(arguments: argparse.Namespace) -> int:
    from midge.app.doctor import doctor

    checks = doctor(arguments.board, source=arguments.source)
    for check in checks:
        print(f"{'ok' if check.ok else 'FAILED':<8}{check.name:<13}{check.detail}")
    return 0 if all(check.ok for check in checks) else BoardError.exit_status
