"""The scripted MCP server: stateless, with JSON replies."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field

from harness.loopback import Exchange
from harness.management import Json


@dataclass(frozen=True)
class Tool:
    name: str
    # Takes the arguments, and gives the result's text.
    run: Callable[[Json], str]
    schema: Json = field(default_factory=lambda: {"type": "object"})


class McpServer:
    def __init__(self, *tools: Tool) -> None:
        self._tools = {tool.name: tool for tool in tools}

    def respond(self, exchange: Exchange) -> None:
        request = json.loads(exchange.body or "{}")
        reply: Json = {"jsonrpc": "2.0", "id": request.get("id")}
        match request.get("method"):
            case None:
                return exchange.reply(405)
            case _ if "id" not in request:
                return exchange.reply(202)
            case "initialize":
                server = {"name": "scripted", "version": "1"}
                reply["result"] = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": server}
            case "tools/list":
                tools = [{"name": tool.name, "inputSchema": tool.schema} for tool in self._tools.values()]
                reply["result"] = {"tools": tools}
            case "tools/call":
                text = self._tools[request["params"]["name"]].run(request["params"]["arguments"])
                reply["result"] = {"content": [{"type": "text", "text": text}]}
            case _:
                reply["error"] = {"code": -32601, "message": "Method not found"}
        return exchange.reply(200, reply)
