"""Every recording and photo, whole, through both builds on the emulated Pico: `python -m tools.verify_all [BUILD]`."""

import sys

import midge
from tests.support import event_files
from tools.emulated_pico import EmulatedPico
from tools.photos import SHARED


def main() -> None:
    sources = [midge.read(SHARED / "photos", resize=(160, 120))]
    sources += [midge.read(SHARED / name) for name in event_files() if name.startswith("recordings")]
    for build in sys.argv[1:] or ("native", "viper"):
        with EmulatedPico() as pico:
            midge.flash(pico.port, build=build)
            for source in sources:
                report = midge.verify(source, board=pico.port)
                cycles = report.cycles_each
                print(f"{build} {source.path.name}: {report.compared:,} {report.unit} agree, {cycles:,.0f} cycles each")


if __name__ == "__main__":
    main()
