"""Headless Chromium, for the viewer's tests and pictures."""

import contextlib
import os
import shutil
from collections.abc import Iterator

from playwright.sync_api import Browser, sync_playwright

from tools.debian import install_missing

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@contextlib.contextmanager
def chromium() -> Iterator[Browser]:
    """The one that MIDGE_CHROMIUM names, or else Debian's."""
    if not (program := os.environ.get("MIDGE_CHROMIUM")):
        install_missing({"chromium": "chromium"})
        program = shutil.which("chromium")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=OFFLINE) as browser:
        yield browser
