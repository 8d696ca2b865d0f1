"""A task's cost as a tree, against figures that are worked out here."""

import json

import pytest

from harness.loopback import http_server
from harness.management import Api, ApiError
from harness.mcp import McpServer, Tool
from harness.model import running_model
from harness.postgres import execute
from harness.processes import wait_until
from harness.wire import request, rpc, saying
from support.scripted_backend import SEND, chunk, running_backend, streams, task
from support.tasks import COMPLETED

RUN, TOOL = 1000, 100
# Portico's rates and the provider's, in micro-dollars for a token.
INPUT, OUTPUT = 2, 3
MODEL_INPUT, MODEL_OUTPUT = 5, 20


def rates(input_micros, output_micros):
    return {"input_micros_per_mtok": input_micros * 10**6, "output_micros_per_mtok": output_micros * 10**6}


@pytest.fixture(scope="module", autouse=True)
def prices(portico):
    prices = {"run_micros": RUN, "tool_call_micros": TOOL, "default_model": rates(INPUT, OUTPUT)}
    portico.platform.call("PUT", "/prices", prices)


def script(call):
    """The first step calls each tool that the agent's instructions name, and the second answers."""
    if call.tool_results:
        call.say("Done.")
        call.finish(30, 4)
    else:
        names = call.system.split("<")[1].split(">")[0].split()
        calls = [(str(index), name, {"message": "Go"}) for index, name in enumerate(names)]
        call.call_tools(*calls, input_tokens=10, output_tokens=6)


@pytest.fixture
def caller_of(org):
    """Makes an agent that calls these tools in one step."""
    with running_model(script) as model:
        provider = org.add_provider("openai", model.base_url)
        org.api.call("PATCH", f"/providers/{provider}", {"prices": {"known": rates(MODEL_INPUT, MODEL_OUTPUT)}})

        def make(name, model_name, tools, **runtime):
            own = {"kind": "llm", "provider": provider, "model": model_name, "instructions": f"<{' '.join(tools)}>"}
            return org.expose(name, own | runtime)

        yield make


def run(agent):
    with request(agent.endpoint_url, agent.key, rpc("SendMessage", saying("Hi")), {"A2A-Version": "1.0"}) as response:
        return json.load(response)["result"]["task"]["id"]


def split(cost):
    return [cost[f"{part}_micros"] for part in ["run_fee", "token", "tool_call", "provider_cost"]]


def tools(node):
    return {line["name"]: (line["calls"], line["cost_micros"]) for line in node["tools"]}


def test_each_task_has_its_tools_and_models_and_the_totals_match_the_ledger(org, caller_of):
    with http_server(McpServer(Tool("stock", str), Tool("wipe", str)).respond) as url, running_backend() as backend:
        said = {"metadata": {"usage": {"input_tokens": 9, "output_tokens": 2}}}
        backend.on[SEND] = streams({"task": task()}, chunk("Hi"), {"task": task(COMPLETED, "Hi", **said)})
        remote = org.expose("Remote", backend.runtime())
        middle = caller_of("Middle", "unheard-of", [remote.slug], sub_agents=[remote.slug])
        connector = org.api.call("POST", "/connectors", {"name": "shop", "url": url})["id"]
        called = ["stock", "stock", "wipe", "no-such-tool", middle.slug]
        lead = caller_of("Lead", "known", called, sub_agents=[middle.slug], connectors=[connector])
        org.api.call("PATCH", f"/agents/{lead.slug}", {"guardrails": [{"tool": "wipe", "action": "deny"}]})
        path = f"/tasks/{run(lead)}"

    detail = org.api.call("GET", path)
    root = detail["cost"]
    (child,) = root["children"]
    (leaf,) = child["children"]
    tokens, model_cost = 40 * INPUT + 10 * OUTPUT, 40 * MODEL_INPUT + 10 * MODEL_OUTPUT
    assert [node["agent"] for node in [root, child, leaf]] == [lead.slug, middle.slug, remote.slug]
    assert split(root["own"]) == [RUN, tokens, 3 * TOOL, model_cost]
    assert split(child["own"]) == [RUN, tokens, TOOL, 0]
    assert tools(root) == {"stock": (2, 2 * TOOL), middle.slug: (1, TOOL)}
    assert (tools(child), tools(leaf)) == ({remote.slug: (1, TOOL)}, {})
    lines = [
        (line["model"], line["requests"], line["provider_cost_micros"]) for line in root["models"] + child["models"]
    ]
    assert lines == [("known", 2, model_cost), ("unheard-of", 2, None)]
    marks = [(node["own"]["unpriced_runs"], node["own"]["self_reported_runs"]) for node in [root, child, leaf]]
    assert (marks, leaf["own"]["input_tokens"]) == ([(0, 0), (1, 0), (1, 1)], 9)

    total = root["total"]
    assert total == {name: sum(node["own"][name] for node in [root, child, leaf]) for name in total}
    assert total["cost_micros"] == sum(split(total)[:3]) == sum(org.charges())
    assert (detail["provider_cost_micros"], detail["children"][0]["unpriced_runs"]) == (model_cost, 1)
    assert [(turn["provider_cost_micros"], turn["unpriced"]) for turn in detail["turns"]] == [(model_cost, False)]
    assert org.api.call("GET", f"/tasks/{child['task_id']}")["cost"] == child | {"complete": True}

    org.api.call("POST", f"/callers/{lead.key_id}/erase")
    wait_until(lambda: org.api.call("GET", path)["erased"], "the erasure")
    erased = org.api.call("GET", path)["cost"]
    assert (erased["total"], tools(erased)) == (total, {None: (3, 3 * TOOL)})


def test_a_large_tree_is_cut_and_a_private_task_is_left_out(portico, org, caller_of, echo_agent):
    task_id = run(caller_of("Lead", "known", [echo_agent.slug], sub_agents=[echo_agent.slug]))
    (real,) = org.api.call("GET", f"/tasks/{task_id}")["children"]

    def add_free_children(first, last, source="a2a"):
        """Their ids come before the real child's."""
        copies = """
            INSERT INTO turn SELECT copy.* FROM turn t, generate_series(:first, :last) n, jsonb_populate_record(
                t, jsonb_build_object('task_id', lpad(n::text, 32, '0'), 'state', 'canceled', 'source', :'source')
            ) copy WHERE t.task_id = :'real'"""
        execute(portico.database_url, copies, first=first, last=last, real=real["id"], source=source)

    add_free_children(1, 1, "chat")
    member = Api(org.api.url, org.api.call("POST", "/tokens", {"name": "Reader", "role": "member"})["token"])
    assert [len(api.call("GET", f"/tasks/{task_id}")["cost"]["children"]) for api in [org.api, member]] == [2, 1]
    with pytest.raises(ApiError):
        member.call("GET", f"/tasks/{'1':0>32}")

    add_free_children(2, 250)
    tree = org.api.call("GET", f"/tasks/{task_id}")["cost"]
    assert (len(tree["children"]), tree["omitted_tasks"], tree["complete"]) == (199, 52, True)
    assert real["id"] not in [child["task_id"] for child in tree["children"]]
    assert tree["total"]["cost_micros"] == sum(org.charges())

    add_free_children(251, 10_000)
    tree = org.api.call("GET", f"/tasks/{task_id}")["cost"]
    assert (len(tree["children"]), tree["omitted_tasks"], tree["complete"]) == (199, 9800, False)
