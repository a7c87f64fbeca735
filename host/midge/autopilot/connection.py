"""A MAVLink 2 connection that keeps up its own heartbeat."""

import contextlib
import re
import sys
import threading
from typing import Any, Protocol

from midge.errors import BoardError, InputError
from midge.extras import require

mavutil = require("pymavlink.mavutil", "mavlink", "an autopilot")
mavlink = require("pymavlink.dialects.v20.common", "mavlink", "an autopilot")  # its default, MAVLink 1, lacks fields

SYSTEM_ID = 1  # a companion computer shares its vehicle's
HEARTBEAT_S, DRAIN_S = 1.0, 0.05
DEFAULT_BAUD = 57_600
_NETWORK = re.compile(r"(udpout|udpin|udp|tcp):([\w.-]+:(\d{1,5}))")
_SERIAL = re.compile(r"(/dev/[^,]+|COM\d+)(?:,(\d{3,7}))?")


def _open(url: str) -> Any:
    """Not mavutil.mavlink_connection: given a file's name, that one reads it as a log or runs it as a program."""
    if (network := _NETWORK.fullmatch(url)) and 0 < int(network[3]) < 65536:
        if network[1] == "tcp":
            return mavutil.mavtcp(network[2], retries=1)
        return mavutil.mavudp(network[2], input=network[1] != "udpout")
    if serial := _SERIAL.fullmatch(url):
        return mavutil.mavserial(serial[1], baud=int(serial[2] or DEFAULT_BAUD))
    raise InputError(
        f"{url!r} is not a MAVLink URL; give udpout:HOST:PORT, udpin:HOST:PORT, tcp:HOST:PORT or PORT,BAUD"
    )


class Listener(Protocol):
    def hear(self, message: Any) -> None: ...

    def requests(self) -> list[Any]:
        """Messages to go out with each heartbeat."""


class Connection:
    def __init__(self, url: str, listener: Listener | None = None) -> None:
        self.url, self._listener = url, listener
        try:
            with contextlib.redirect_stdout(sys.stderr):  # pymavlink prints, and standard output may carry rows
                self._port = _open(url)
        except OSError as error:
            raise BoardError(f"cannot reach the autopilot at {url} ({error}); check the URL") from None
        self._port.handle_eof = self._port.handle_disconnect = self._hang_up  # for TCP, where pymavlink only prints
        self._protocol = mavlink.MAVLink(self._port, SYSTEM_ID, mavlink.MAV_COMP_ID_VISUAL_INERTIAL_ODOMETRY)
        self._protocol.robust_parsing = True  # a damaged message is passed over
        self._lock, self._closing = threading.Lock(), threading.Event()
        self._failure: OSError | None = None
        self._thread = threading.Thread(target=self._keep_alive, daemon=True)
        self._thread.start()

    def send(self, message: Any) -> None:
        self.check()
        with self._lock:
            self._protocol.send(message)

    def check(self) -> None:
        if self._failure:
            raise BoardError(f"lost the autopilot at {self.url} ({self._failure}); check the cable or the network")

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        self._port.close()

    def _hang_up(self) -> None:
        raise ConnectionError("it closed the connection")

    def _drain(self) -> None:
        """Reading keeps the buffers empty, and is how a listening socket learns where to send."""
        while not self._closing.is_set():
            with self._lock:
                if not (received := self._port.recv(4096)):
                    break
            if self._listener:
                for message in self._protocol.parse_buffer(received) or ():
                    self._listener.hear(message)

    def _keep_alive(self) -> None:
        heartbeat = mavlink.MAVLink_heartbeat_message(
            mavlink.MAV_TYPE_ONBOARD_CONTROLLER, mavlink.MAV_AUTOPILOT_INVALID, 0, 0, mavlink.MAV_STATE_ACTIVE, 3
        )
        try:
            while not self._closing.is_set():
                for message in (heartbeat, *(self._listener.requests() if self._listener else ())):
                    self.send(message)
                for _ in range(round(HEARTBEAT_S / DRAIN_S)):
                    self._drain()
                    if self._closing.wait(DRAIN_S):
                        break
        except OSError as error:
            self._failure = error
