"""Draw the README's picture from a simulated scene: `python -m tools.screenshot`."""

import tempfile
from pathlib import Path

from midge.cli import main as midge
from tools.browser import chromium


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        scene, report = Path(folder, "scene"), Path(folder, "report.html")
        midge(["sim", "markers", "--size", "346x260", "--crossing", "--duration-ms", "800", "--out", str(scene)])
        recording = str((scene / "events.npz").rename(scene / "simulated.npz"))
        midge(["markers", recording, "--board", "virtual", "--report", str(report)])
        page = browser.new_page(viewport={"width": 1040, "height": 620})
        page.goto(report.as_uri())
        page.wait_for_selector("#markers td")
        page.screenshot(path=Path(__file__).parents[1] / "docs/viewer.png")


if __name__ == "__main__":
    main()
