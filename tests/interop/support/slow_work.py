"""An agent whose tool calls last until the test lets them go, and ways to reach it through any replica."""

import threading
import uuid
from contextlib import contextmanager
from dataclasses import replace
from urllib.parse import urlsplit

from harness.loopback import http_server
from harness.mcp import McpServer, Tool
from harness.model import Model
from harness.postgres import rows
from harness.processes import wait_until
from support.scripted_backend import Wire

TOOL = "pay"


class Bank:
    """The model calls the tool, or else another clerk, once, and then repeats its result."""

    def __init__(self):
        self.url, self.calls = None, []
        self.tool_may_end, self.model_may_answer = threading.Event(), threading.Event()
        self.model_may_answer.set()
        self._mcp = McpServer(Tool(TOOL, self.pay))
        self._model = Model(self.answer)

    def respond(self, exchange):
        (self._mcp if exchange.path == "/mcp" else self._model).respond(exchange)

    def answer(self, call):
        call.begin()
        self.model_may_answer.wait()
        last = call.body["messages"][-1]
        if last["role"] == "tool":
            call.reply(last["content"])
        else:
            tool = next(name for name in call.tools if name == TOOL or "clerk" in name)
            call.call_tools(("call-1", tool, {}))

    def pay(self, arguments):
        self.calls.append(arguments)
        self.tool_may_end.wait()
        return "Paid."

    def wait_for_calls(self, count):
        wait_until(lambda: len(self.calls) >= count, f"{count} tool calls")

    def expose(self, org, **changes):
        connector = org.api.call("POST", "/connectors", {"name": uuid.uuid4().hex, "url": f"{self.url}/mcp"})["id"]
        provider = org.add_provider("openai", f"{self.url}/v1")
        runtime = {"kind": "llm", "provider": provider, "model": "scripted", "connectors": [connector]}
        return org.expose("Clerk", runtime | changes, rate_limit=0, max_tasks=0)


@contextmanager
def running_bank():
    bank = Bank()
    with http_server(bank.respond) as bank.url:
        try:
            yield bank
        finally:
            bank.tool_may_end.set()
            bank.model_may_answer.set()


def via(http, replica, agent):
    return Wire(http, replace(agent, endpoint_url=replica.url + urlsplit(agent.endpoint_url).path))


def crashes(replica):
    """Each task's count, oldest task first."""
    return [task["crashes"] for task in rows(replica.database_url, "SELECT crashes FROM task ORDER BY id")]
