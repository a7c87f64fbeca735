"""Says why a first run is slow, whichever command it is and whenever that comes to use Numba."""

import importlib.util
import logging
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

log = logging.getLogger(__name__)


def announce_compiling() -> None:
    """Numba takes long to import and many runs never need it, so this waits for someone else to import it."""
    if "numba" not in sys.modules and _WATCHER not in sys.meta_path:
        sys.meta_path.insert(0, _WATCHER)


class _ImportWatcher:
    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if name != "numba":
            return None
        sys.meta_path.remove(self)
        if (spec := importlib.util.find_spec(name)) and spec.loader:
            load = spec.loader.exec_module

            def load_and_listen(module: ModuleType) -> None:
                load(module)
                _listen()

            spec.loader.exec_module = load_and_listen  # type: ignore[method-assign]
        return spec


def _listen() -> None:
    """Numba sends this event only for code that is not in its cache."""
    from numba.core import event

    class Notice(event.Listener):
        given = False

        def on_start(self, _: object) -> None:
            if not self.given:
                self.given = True
                log.info("compiling for this machine, which can take a minute; later runs start at once")

        def on_end(self, _: object) -> None:
            pass

    event.register("numba:compile", Notice())  # type: ignore[no-untyped-call]


_WATCHER = _ImportWatcher()
