"""For tests of the MCP door: a client that shows the wire, a scripted clerk, and a proxy in front of replicas."""

import itertools
import json
from contextlib import contextmanager

import httpx

from harness.loopback import http_server
from harness.processes import PATIENCE_SECONDS

CURRENT = "2026-07-28"
EARLIER = "2025-11-25"
FORMS = {"elicitation": {}}
TASKS = {"extensions": {"io.modelcontextprotocol/tasks": {}}}
QUESTION = {"question": "Which size?", "choices": ["S", "L"]}
HOP_HEADERS = {"connection", "content-length", "transfer-encoding", "host", "date"}


def clerk_script(call):
    """Does what the last message names, and repeats a tool's result as its answer."""
    last = call.body["messages"][-1]
    if last["role"] == "tool":
        call.reply(f"Got: {last['content']}")
    elif "order" in last["content"]:
        call.call_tools(("ask", "ask_user", {"questions": [QUESTION]}))
    elif "refund" in last["content"]:
        name = next(name for name in call.tools if "refund" in name)
        call.call_tools(("pay", name, {"amount": 12}))
    elif "ramble" in last["content"]:
        call.say("On and")
        call.finish(reason="length")
    elif "report" in last["content"]:
        call.call_tools(("write", "create_report", {"title": "Sales", "content": "# Up"}))
    else:
        call.reply(f"Heard {sum(said['role'] == 'user' for said in call.body['messages'])}")


def llm_tool(org, model, runtime=None, **settings):
    provider = org.add_provider("openai", model.base_url)
    runtime = {"kind": "llm", "provider": provider, "model": "scripted", **(runtime or {})}
    return org.expose("Clerk", runtime, **{"mcp": True, "rate_limit": 0, **settings})


def messages_in(response):
    """The JSON-RPC messages of a response, as they come."""
    if response.headers["content-type"].startswith("text/event-stream"):
        yield from (json.loads(line[5:]) for line in response.iter_lines() if line.startswith("data:"))
    else:
        yield json.loads(response.read())


class Wire:
    """One caller of one endpoint, in 2026-07-28."""

    def __init__(self, http, url, key, capabilities=None):
        self.http, self.url, self.key, self.capabilities = http, url, key, capabilities or {}

    def open(self, method, params=None, headers=None):
        params = params or {}
        meta = {
            "io.modelcontextprotocol/protocolVersion": CURRENT,
            "io.modelcontextprotocol/clientCapabilities": self.capabilities,
        }
        headers = {
            "Authorization": f"Bearer {self.key}",
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": CURRENT,
            "Mcp-Method": method,
            "Mcp-Name": params.get("name") or params.get("taskId") or "",
            **(headers or {}),
        }
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": {**params, "_meta": meta}}
        return self.http.send(self.http.build_request("POST", self.url, json=body, headers=headers), stream=True)

    def ask(self, method, params=None):
        """The result, or else the error."""
        return outcome_of(self.open(method, params))

    def start(self, agent, message, **arguments):
        return self.open("tools/call", {"name": agent.slug, "arguments": {"message": message, **arguments}})

    def call(self, agent, message, **arguments):
        return outcome_of(self.start(agent, message, **arguments))


def outcome_of(response):
    *_, last = messages_in(response)
    return last["result"] if "result" in last else last["error"]


@contextmanager
def balancer(urls, rewrite=lambda headers, body: body):
    """Yield the URL of a proxy that sends each request to the next of `urls`, once `rewrite` has seen it."""
    turns = itertools.cycle(urls)

    def respond(exchange):
        headers = {name.lower(): value.strip() for name, value in exchange.headers.items()}
        headers = {name: value for name, value in headers.items() if name not in HOP_HEADERS}
        body = rewrite(headers, exchange.body)
        with upstream.stream(exchange.command, next(turns) + exchange.path, headers=headers, content=body) as reply:
            exchange.send_response_only(reply.status_code)
            for name, value in reply.headers.items():
                if name not in HOP_HEADERS:
                    exchange.send_header(name, value)
            exchange.send_header("Transfer-Encoding", "chunked")
            exchange.send_header("Connection", "close")
            exchange.end_headers()
            for chunk in reply.iter_raw():
                exchange.write(chunk)
            exchange.end()

    with httpx.Client(timeout=PATIENCE_SECONDS, trust_env=False) as upstream, http_server(respond) as url:
        yield url
