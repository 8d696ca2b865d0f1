"""The official MCP clients, in the current revision and an earlier one. Each request goes to the other replica."""

import asyncio
import json
import subprocess
from contextlib import asynccontextmanager
from pathlib import Path

import httpx2
import pytest
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client
from mcp.types import ElicitResult

from harness.loopback import http_server
from harness.mcp import McpServer, Tool
from harness.model import running_model
from harness.portico import running_replica
from harness.processes import PATIENCE_SECONDS, wait_until
from support.mcp_door import CURRENT, EARLIER, balancer, clerk_script, llm_tool

HOST = Path(__file__).parents[1] / "clients" / "mcp_host.mjs"
each_revision = pytest.mark.parametrize("revision", ["current", "earlier"])


@pytest.fixture(scope="module")
def url(portico):
    with running_replica(portico.env) as other, balancer([portico.url, other.url]) as front:
        yield f"{front}/api/v1/mcp"


@pytest.fixture(scope="module")
def scripted():
    with running_model(clerk_script) as model:
        yield model


@asynccontextmanager
async def connected(url, key, revision, fill=None):
    async def elicit(_, form):
        return fill(form)

    async with httpx2.AsyncClient(
        headers={"Authorization": f"Bearer {key}"}, timeout=PATIENCE_SECONDS, trust_env=False
    ) as http:
        transport = streamable_http_client(url, http_client=http)
        mode = "auto" if revision == "current" else "legacy"
        async with Client(transport, mode=mode, elicitation_callback=fill and elicit) as client:
            assert client.protocol_version == (CURRENT if revision == "current" else EARLIER)
            yield client


def call_once(url, agent, revision, arguments, fill=None):
    async def call():
        async with connected(url, agent.key, revision, fill) as client:
            return await client.call_tool(agent.slug, arguments)

    return asyncio.run(call())


def as_json(model):
    return model.model_dump(by_alias=True, exclude_none=True, mode="json")


def python_exchange(url, agent, revision, forms):
    """The same as mcp_host.mjs does."""
    seen = {"forms": [], "progress": [], "results": []}

    def fill(form):
        seen["forms"].append(as_json(form))
        return ElicitResult(action="accept", content={"answer": "L"})

    async def note(_progress, _total, message):
        seen["progress"].append(message)

    async def exchange():
        async with connected(url, agent.key, revision, fill if forms == "forms" else None) as client:
            seen["tools"] = [tool.name for tool in (await client.list_tools()).tools]
            context = {}
            for message in ["Hello", "An order"] + ["L"] * (forms == "plain"):
                result = await client.call_tool(agent.slug, {"message": message, **context}, progress_callback=note)
                context = {"context_id": result.structured_content["context_id"]}
                seen["results"].append(as_json(result))

    asyncio.run(exchange())
    return seen


def typescript_exchange(url, agent, revision, forms):
    command = ["node", HOST, url, agent.key, agent.slug, revision, forms]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=PATIENCE_SECONDS).stdout)


@each_revision
@pytest.mark.parametrize("forms", ["forms", "plain"])
@pytest.mark.parametrize("exchange", [python_exchange, typescript_exchange])
def test_a_client_calls_pauses_and_resumes(exchange, forms, module_org, revision, scripted, url):
    agent = llm_tool(module_org, scripted)
    seen = exchange(url, agent, revision, forms)

    first, *paused, last = seen["results"]
    assert seen["tools"] == [agent.slug]
    assert first["content"][0] == {"type": "text", "text": "Heard 1"}
    assert "Working" in seen["progress"]
    assert not any(result["isError"] for result in seen["results"])
    assert last["content"][0]["text"].startswith("Got: ")
    assert last["content"][0]["text"].endswith("L")
    assert last["structuredContent"]["state"] == "completed"
    assert last["structuredContent"]["context_id"] == first["structuredContent"]["context_id"]
    if forms == "forms":
        [form] = seen["forms"]
        assert form["requestedSchema"]["properties"]["answer"]["enum"] == ["S", "L"]
    else:
        [question] = paused
        assert question["content"][0]["text"] == "Which size? (one of: S, L)"
        assert first["structuredContent"]["context_id"] in question["content"][-1]["text"]
        assert question["structuredContent"]["task_id"] == last["structuredContent"]["task_id"]
    assert [row["source"] for row in module_org.usage()] == ["mcp"]


@pytest.fixture
def cashier(module_org, scripted):
    """`cashier(approver)` gives an agent whose refunds need an approval, and the refunds that have been made."""
    refunds = []
    shop = McpServer(Tool("refund", lambda arguments: refunds.append(arguments) or "refunded"))
    with http_server(shop.respond) as shop_url:

        def expose(approver):
            connector = module_org.api.call("POST", "/connectors", {"name": f"s{id(refunds)}", "url": shop_url})
            agent = llm_tool(module_org, scripted, {"connectors": [connector["id"]]})
            guardrail = {"tool": "refund", "action": "require_approval", "approver": approver}
            module_org.api.call("PATCH", f"/agents/{agent.slug}", {"guardrails": [guardrail]})
            return agent, refunds

        yield expose


@each_revision
def test_a_callers_approval_is_a_form_and_only_a_yes_runs_the_tool(cashier, revision, url):
    agent, refunds = cashier("caller")
    forms = []

    def refund(action, content=None):
        def fill(form):
            forms.append(form.message)
            return ElicitResult(action=action, content=content)

        return call_once(url, agent, revision, {"message": "A refund"}, fill)

    assert "rejected" in refund("decline").content[0].text
    assert "rejected" in refund("accept", {"approve": False}).content[0].text
    dismissed = refund("cancel")
    assert (dismissed.is_error, dismissed.structured_content["state"]) == (True, "canceled")
    assert refunds == []
    assert "refunded" in refund("accept", {"approve": True}).content[0].text
    assert refunds == [{"amount": 12}]
    assert all('{"amount":12}' in form for form in forms)


@each_revision
def test_an_owners_approval_is_never_put_to_the_caller(cashier, module_org, revision, url):
    agent, refunds = cashier("owner")
    forms = []

    waiting = call_once(url, agent, revision, {"message": "A refund"}, forms.append).structured_content
    again = {"message": "A refund", "context_id": waiting["context_id"]}
    still = call_once(url, agent, revision, again, forms.append).structured_content
    assert "Only the agent's owner" in waiting["next_step"]
    assert (still["task_id"], still["state"], refunds) == (waiting["task_id"], "input-required", [])

    [approval] = module_org.api.call("GET", "/approvals?status=pending")["items"]
    module_org.api.call("POST", f"/approvals/{approval['id']}/decision", {"approved": True})
    # Somebody else behind the same key, with the same words.
    other = call_once(url, agent, revision, {"message": "A refund"}, forms.append).structured_content
    assert (other["task_id"] != waiting["task_id"], other["state"], refunds) == (True, "input-required", [])
    module_org.api.call("POST", f"/tasks/{other['task_id']}/cancel")

    done = call_once(url, agent, revision, again, forms.append).structured_content
    assert (done["task_id"], done["state"], refunds, forms) == (waiting["task_id"], "completed", [{"amount": 12}], [])


@each_revision
def test_a_client_that_gives_up_cancels_its_task(model, module_org, revision, url):
    agent = llm_tool(module_org, model)

    async def give_up():
        async with connected(url, agent.key, revision) as client:
            calling = asyncio.create_task(client.call_tool(agent.slug, {"message": "Hello"}))
            upstream = await asyncio.to_thread(model.next_call)
            calling.cancel()
            assert await asyncio.to_thread(upstream.closed.wait, PATIENCE_SECONDS)

    def states():
        return [task["state"] for task in module_org.api.call("GET", f"/tasks?agent={agent.slug}")["items"]]

    asyncio.run(give_up())
    wait_until(lambda: states() == ["canceled"], "the task is cancelled")


@each_revision
def test_an_output_schema_is_the_tools_own(module_org, revision, url):
    schema = {"type": "object", "properties": {"size": {"type": "string"}}, "required": ["size"]}

    def script(call):
        if call.tool_results:
            return call.reply('{"size": "L"}')
        return clerk_script(call)

    async def exchange(agent):
        async with connected(url, agent.key, revision) as client:
            [tool] = (await client.list_tools()).tools
            paused = await client.call_tool(agent.slug, {"message": "An order"})
            answer = {"message": "L", "context_id": paused.meta["portico/context_id"]}
            return tool, paused, await client.call_tool(agent.slug, answer)

    with running_model(script) as model:
        tool, paused, done = asyncio.run(exchange(llm_tool(module_org, model, {"output_schema": schema})))
    assert tool.output_schema == schema
    assert (paused.is_error, paused.structured_content) == (True, None)
    assert done.structured_content == json.loads(done.content[0].text) == {"size": "L"}


@each_revision
def test_a_client_shows_why_it_was_refused(module_org, revision, url):
    agent = module_org.expose("Echo", {"kind": "echo"}, mcp=True, rate_limit=1)

    async def twice():
        async with connected(url, agent.key, revision) as client:
            await client.call_tool(agent.slug, {"message": "Hello"})
            with pytest.raises(MCPError, match="at most 1 requests a minute"):
                await client.call_tool(agent.slug, {"message": "Hello"})

    asyncio.run(twice())
