"""HTTP servers inside this process, for the things that Portico calls."""

import json
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness.management import Json


class Exchange(BaseHTTPRequestHandler):
    """One request, and a response that is written piece by piece. Each connection carries only one."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "Listener"

    def handle(self) -> None:
        # The other side may be killed at any moment.
        with suppress(ConnectionError):
            self.handle_one_request()

    def do_POST(self) -> None:
        length = int(self.headers.get("Content-Length", 0))
        self.body = self.rfile.read(length)
        if len(self.body) == length:
            self.server.respond(self)

    do_GET = do_POST

    def begin(self, status: int, content_type: str, headers: Mapping[str, str] = {}) -> None:
        self.send_response_only(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Transfer-Encoding", "chunked")
        self.send_header("Connection", "close")
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def write(self, data: bytes) -> None:
        self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))

    def write_event(self, data: Json, name: str | None = None) -> None:
        """One server-sent event."""
        head = f"event: {name}\n" if name else ""
        self.write(f"{head}data: {json.dumps(data)}\n\n".encode())

    def end(self) -> None:
        self.write(b"")

    def reply(self, status: int, body: object = None, headers: Mapping[str, str] = {}) -> None:
        self.begin(status, "application/json", headers)
        if body is not None:
            self.write(json.dumps(body).encode())
        self.end()


class Listener(ThreadingHTTPServer):
    request_queue_size = 4096
    respond: Callable[[Exchange], None]


@contextmanager
def http_server(respond: Callable[[Exchange], None]) -> Iterator[str]:
    """Yield the URL of a server that calls `respond(exchange)` for each request, on a thread of its own."""
    with Listener(("127.0.0.1", 0), Exchange) as server:
        server.respond = respond
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
