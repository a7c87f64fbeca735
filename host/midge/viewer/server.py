"""The live page. Browsers ask for snapshots at their own pace, so a slow one holds up nothing but itself."""

import contextlib
import json
import sys
import threading
import time
from collections.abc import Iterator
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from midge.errors import InputError
from midge.viewer.film import page
from midge.viewer.history import History, Scene
from midge.viewer.snapshot import snapshot

HOST = "127.0.0.1"
SHORTEST_REFRESH_S = 0.05
BUSY_SHARE = 0.1  # of one core, at most, however many browsers ask
SWITCH_INTERVAL_S = 0.0002  # the longest that drawing may keep the interpreter from the job


class Server(ThreadingHTTPServer):
    def __init__(self, port: int, history: History, scene: Scene) -> None:
        super().__init__((HOST, port), Handler)
        self._history, self._scene = history, scene
        self._lock, self._latest, self._stale_s = threading.Lock(), b"null", 0.0

    def latest(self) -> bytes:
        with self._lock:
            start_s, now_us = time.monotonic(), self._history.now_us
            if start_s >= self._stale_s and now_us is not None:
                self._latest = json.dumps(snapshot(self._history, self._scene, now_us)).encode()
                self._stale_s = start_s + max((time.monotonic() - start_s) / BUSY_SHARE, SHORTEST_REFRESH_S)
            return self._latest

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # a tab that closed
            super().handle_error(request, client_address)


class Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 10

    def do_GET(self) -> None:
        # Another site could point a name of its own at this address, and then watch the camera.
        if self.headers.get("Host", "").rsplit(":", 1)[0] not in (HOST, "localhost"):
            self.send_error(HTTPStatus.FORBIDDEN)
        elif self.path == "/":
            self._answer("text/html; charset=utf-8", page(None))
        elif self.path == "/snapshot":
            self._answer("application/json", self.server.latest())
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def _answer(self, content_type: str, body: bytes) -> None:
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass


@contextlib.contextmanager
def serving(port: int, history: History, scene: Scene) -> Iterator[str]:
    """Gives the page's URL. Port 0 takes any that is free."""
    try:
        server = Server(port, history, scene)
    except (OSError, OverflowError) as error:
        raise InputError(f"cannot serve the page on port {port} ({error}); leave out --view-port") from None
    usual_interval_s = sys.getswitchinterval()
    with server:
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        sys.setswitchinterval(SWITCH_INTERVAL_S)
        try:
            yield f"http://{HOST}:{server.server_port}/"
        finally:
            sys.setswitchinterval(usual_interval_s)
            server.shutdown()
