import select
import socket

from pymavlink.dialects.v20 import common as mavlink


class Vehicle(socket.socket):
    """Listens on a free loopback port, as an autopilot would."""

    def __init__(self):
        super().__init__(socket.AF_INET, socket.SOCK_DGRAM)
        self.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 20)
        self.bind(("127.0.0.1", 0))
        self.url = f"udpout:127.0.0.1:{self.getsockname()[1]}"

    def wait(self, timeout_s=10):
        return select.select([self], [], [], timeout_s)[0]

    def messages(self, kind=None):
        parser, received = mavlink.MAVLink(None), []
        while self.wait(0):
            packet, self.peer = self.recvfrom(4096)
            received += parser.parse_buffer(packet)
        return [message for message in received if kind in (None, message.get_type())]

    def tell(self, *messages, system=1, component=1):
        """To whoever sent the last of `messages()`."""
        for message in messages:
            self.sendto(message.pack(mavlink.MAVLink(None, system, component)), self.peer)
