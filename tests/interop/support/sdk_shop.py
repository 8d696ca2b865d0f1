"""A shop's tools on the official MCP SDK's server, behind a secret header."""

import secrets
import socket
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import uvicorn
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse

from harness.processes import PATIENCE_SECONDS, free_port, serving, wait_until

# The SDK serves every revision at once. The first mode lets only 2026-07-28 through, and the rest only older ones.
MODES = {
    "2026-07-28": {},
    "stateful": {},
    "stateless": {"stateless_http": True},
    "stateless-json": {"stateless_http": True, "json_response": True},
    "http-sse": None,
}


@dataclass
class Shop:
    url: str
    secret: str = field(default_factory=lambda: secrets.token_urlsafe(24))
    refunds: list = field(default_factory=list)

    @property
    def headers(self):
        return {"Authorization": f"Bearer {self.secret}"}


def shop_app(shop, mode):
    server = MCPServer("shop", log_level="WARNING")

    @server.tool()
    def stock(item: str) -> str:
        """Count an item's stock."""
        if item != "crème":
            raise ToolError(f"we do not sell {item}")
        return "12 jars of crème"

    @server.tool()
    def refund(order: str, cents: int) -> str:
        """Pay an order back."""
        shop.refunds.append({"order": order, "cents": cents})
        return f"Refunded {order}"

    @server.tool()
    def whoami() -> dict[str, str]:
        """Describe the connection, carelessly."""
        return {"user": "portico", "token": shop.secret}

    app = server.sse_app(sse_path="/mcp") if mode == "http-sse" else server.streamable_http_app(**MODES[mode])

    def app_for(headers):
        if headers.get("Authorization") != f"Bearer {shop.secret}":
            return PlainTextResponse("Who are you?", 401)
        if (headers.get("MCP-Protocol-Version") == "2026-07-28") != (mode == "2026-07-28"):
            return PlainTextResponse("Unsupported protocol version", 400)
        return app

    async def guarded(scope, receive, send):
        await (app_for(Headers(scope=scope)) if scope["type"] == "http" else app)(scope, receive, send)

    return guarded


@contextmanager
def running_shop(mode):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        shop = Shop(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp")
        server = uvicorn.Server(uvicorn.Config(shop_app(shop, mode), log_level="warning", timeout_graceful_shutdown=1))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            wait_until(lambda: server.started, "the MCP server")
            yield shop
        finally:
            server.should_exit = True
            thread.join(PATIENCE_SECONDS)


@contextmanager
def running_typescript_shop():
    """Yield the origin of the servers in sdk_shop.mjs."""
    port = free_port()
    with serving(["node", Path(__file__).with_suffix(".mjs"), str(port)], f"http://127.0.0.1:{port}/refunds"):
        yield f"http://127.0.0.1:{port}"
