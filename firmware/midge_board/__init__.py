"""The firmware: a command loop that runs midge's kernels for a host on the serial port."""

from midge_board.server import Server


def serve() -> None:
    """Serve until Ctrl-C, then give the port back to the REPL."""
    from midge_board.hardware import Console, Hardware  # only a board can import this

    console = Console()
    try:
        Server(console, Hardware()).run()
    except KeyboardInterrupt:
        pass
    finally:
        console.close()
