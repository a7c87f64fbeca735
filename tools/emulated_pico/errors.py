class EmulatorCrashError(Exception):
    """The emulated chip faulted, or the emulator itself did."""
