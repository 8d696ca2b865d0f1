"""How the bytes that a run writes grow with its tool steps."""

import json
import secrets
from functools import partial
from typing import IO

from common import Customer, medians, print_table
from harness.loopback import http_server
from harness.management import ExposedAgent
from harness.mcp import McpServer, Tool
from harness.model import ModelCall, running_model
from harness.portico import running_portico
from harness.wire import answer_of, request, rpc, saying
from meters import cost_of

FEW, MANY = 5, 25
REPEATS = 5
# A result is 2,000 characters that do not compress.
LOOKUP = Tool("lookup", lambda _: secrets.token_urlsafe(1500))


def take_steps(call: ModelCall) -> None:
    """The question is the number of steps."""
    question = next(said["content"] for said in call.body["messages"] if said["role"] == "user")
    taken = len(call.tool_results)
    if taken < int(question):
        call.call_tools((f"call-{taken}", LOOKUP.name, {"page": taken}))
    else:
        call.reply(f"Took {taken}.")


def run(agent: ExposedAgent, steps: int) -> None:
    with request(agent.endpoint_url, agent.key, rpc("SendMessage", saying(str(steps)))) as response:
        reply = json.load(response)
    if "result" not in reply or answer_of(reply["result"]["task"]) != f"Took {steps}.":
        raise RuntimeError(f"a run of {steps} steps gave {str(reply)[:1000]}")


def print_wal_by_steps(log: IO[str]) -> None:
    with (
        http_server(McpServer(LOOKUP).respond) as tools_url,
        running_model(take_steps) as model,
        running_portico(log) as portico,
    ):
        customer = Customer.of(portico)
        provider = customer.org.add_provider("openai", model.base_url)
        connector = customer.org.api.call("POST", "/connectors", {"name": "books", "url": f"{tools_url}/mcp"})["id"]
        runtime = {"kind": "llm", "provider": provider, "model": "scripted", "connectors": [connector]}
        agent = customer.expose(runtime, max_steps=MANY + 1)
        run(agent, FEW)
        pid = portico.server.process.pid
        few, many = medians([FEW, MANY], lambda steps: cost_of(partial(run, agent, steps), pid).wal_bytes, REPEATS)

    print_table(
        ["Tool steps", "WAL", "For each step"],
        *([steps, f"{wal / 1e3:.1f} KB", f"{wal / steps / 1e3:.1f} KB"] for steps, wal in ((FEW, few), (MANY, many))),
        [f"{MANY} ÷ {FEW}", f"{many / few:.1f}", f"{many / MANY / (few / FEW):.2f}, where 1 is linear"],
    )
