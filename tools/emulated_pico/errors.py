class EmulatorUnavailableError(Exception):
    """The emulator cannot be built on this machine. The message says what is missing."""


class EmulatorCrashError(Exception):
    """The emulated chip faulted, or the emulator itself did."""
