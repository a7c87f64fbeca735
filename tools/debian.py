"""Programs that the tests need, installed from Debian's packages where they are missing."""

import fcntl
import logging
import os
import shutil
import subprocess
from pathlib import Path

log = logging.getLogger(__name__)


class UnavailableError(Exception):
    """A tool cannot be had on this machine. The message says what is missing."""


def run(*command: str | Path, cwd: Path | None = None) -> str:
    # A calling make's flags would reach the nested ones.
    environment = os.environ | {"DEBIAN_FRONTEND": "noninteractive", "MAKEFLAGS": ""}
    done = subprocess.run(command, cwd=cwd, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        words = " ".join(map(str, command))
        raise UnavailableError(f"`{words}` failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout


def apt_get_as_root(*arguments: str) -> None:
    """Update the package lists, then run apt-get with `arguments`, if there are any."""
    commands = [("apt-get", "update"), *([("apt-get", *arguments)] if arguments else [])]
    if os.geteuid() != 0:
        words = " && ".join(f"sudo {' '.join(command)}" for command in commands)
        raise UnavailableError(f"this needs Debian packages. Run: {words}")
    with Path(__file__).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # tests run side by side, and apt-get does not wait its turn
        for command in commands:
            log.info("running %s", " ".join(command))
            run(*command)


def install_missing(packages: dict[str, str]) -> None:
    """Each package comes with a program or a file that shows it is there."""
    missing = [package for package, sign in packages.items() if not shutil.which(sign, os.F_OK)]
    if missing and not shutil.which("apt-get"):
        raise UnavailableError(f"this needs {' and '.join(missing)}: install that first")
    if missing:
        apt_get_as_root("install", "--yes", "--no-install-recommends", *missing)
