"""The official A2A clients use the official MCP server's tools through an exposed agent."""

import json

import pytest

from harness.management import ApiError
from support.callers import SdkError
from support.sdk_shop import MODES, running_shop
from support.tasks import COMPLETED, INPUT_REQUIRED, Stream, answer, state, text_of

HITL = "https://kagent.dev/extensions/hitl/v1"
RUN_MICROS = 700
TOOL_CALL_MICROS = 31
REQUEST = "Refund order A-17."
REFUND = {"order": "A-17", "cents": 1250}

in_every_mode = pytest.mark.parametrize("mode", MODES)
with_the_1_0_sdks = pytest.mark.parametrize("sdk", ["python", "javascript"])
with_one_sdk = pytest.mark.parametrize("sdk", ["python"])


@pytest.fixture(scope="module", autouse=True)
def _prices(portico):
    free = {"input_micros_per_mtok": 0, "output_micros_per_mtok": 0}
    prices = {"run_micros": RUN_MICROS, "tool_call_micros": TOOL_CALL_MICROS, "default_model": free}
    portico.platform.call("PUT", "/prices", prices)


@pytest.fixture
def mode():
    return "stateful"


@pytest.fixture
def shop(mode):
    with running_shop(mode) as running:
        yield running


@pytest.fixture
def clerk(org, model, shop):
    """`clerk(approver)` exposes an agent that has the shop's tools, and needs an approval to refund."""

    def expose(approver="owner"):
        connector = org.api.call("POST", "/connectors", {"name": "shop", "url": shop.url, "headers": shop.headers})
        provider = org.add_provider("openai", model.base_url)
        runtime = {"kind": "llm", "provider": provider, "model": "scripted", "connectors": [connector["id"]]}
        agent = org.expose("Clerk", runtime)
        guardrail = {"tool": "shop/refund", "action": "require_approval", "approver": approver}
        org.api.call("PATCH", f"/agents/{agent.slug}", {"guardrails": [guardrail]})
        return agent

    return expose


def tool_parts(task, kind):
    parts = (part for message in task["history"] for part in message["parts"])
    return {part["data"]["id"]: part["data"] for part in parts if part.get("metadata", {}).get("adk_type") == kind}


def pending(org):
    return org.api.call("GET", "/approvals?status=pending")["items"]


def pause(caller, model, tool="refund", arguments=REFUND):
    """The task, once the model's call has paused it."""
    stream = Stream(caller.stream(REQUEST))
    model.next_call().call_tools(("call-1", tool, arguments))
    assert stream.read_to_end().state == INPUT_REQUIRED
    return caller.get(stream.task["id"])


def carry_on(caller, model, task, content, **fields):
    """Send a message that must take `task` to its end. Returns what the model was told of its call."""
    stream = Stream(caller.stream(content, **fields))
    assert stream.task["id"] == task["id"]
    call = model.next_call()
    call.reply("That is settled.")
    assert (stream.read_to_end().state, stream.text) == (COMPLETED, "That is settled.")
    return call.tool_results["call-1"]


def on(task):
    return {"taskId": task["id"], "contextId": task["contextId"]}


def extension_request(task):
    message = task["status"]["message"]
    assert message["extensions"] == [HITL]
    return message["metadata"][HITL]


def extension_reply(task, **payload):
    return {**on(task), "extensions": [HITL], "metadata": {HITL: payload}}


@in_every_mode
def test_a_connector_lists_its_tools_only_with_the_right_secret(org, shop):
    connector = org.api.call("POST", "/connectors", {"name": "shop", "url": shop.url, "headers": shop.headers})
    path = f"/connectors/{connector['id']}"

    tools = {tool["name"]: tool for tool in org.api.call("GET", f"{path}/tools")["items"]}
    assert tools.keys() == {"stock", "refund", "whoami"}
    assert tools["refund"]["input_schema"]["required"] == ["order", "cents"]

    org.api.call("PATCH", path, {"headers": {"Authorization": "Bearer out-of-date"}})
    with pytest.raises(ApiError, match=r"502 .*refused the connector's credentials"):
        org.api.call("GET", f"{path}/tools")


@pytest.mark.parametrize(
    ("sdk", "mode"), [*(("python", mode) for mode in MODES), ("javascript", "stateful"), ("python-0.3", "stateful")]
)
def test_parallel_calls_reach_the_server_and_their_results_reach_model_and_caller(connect, clerk, model, org, shop):
    caller = connect(clerk())
    stream = Stream(caller.stream("What is in stock?"))
    first = model.next_call()
    assert first.tools["stock"]["description"] == "Count an item's stock."
    first.call_tools(
        ("found", "stock", {"item": "crème"}), ("failed", "stock", {"item": "yachts"}), ("careless", "whoami", {})
    )

    second = model.next_call()
    second.reply("Twelve jars.")
    assert stream.read_to_end().state == COMPLETED
    task = caller.get(stream.task["id"])

    assert second.tool_results["found"] == "12 jars of crème"
    assert "we do not sell yachts" in second.tool_results["failed"]
    assert json.loads(second.tool_results["careless"]) == {"user": "portico", "token": "[redacted]"}
    assert answer(task) == "Twelve jars."
    assert tool_parts(task, "function_call")["found"] == {"id": "found", "name": "stock", "args": {"item": "crème"}}
    responses = tool_parts(task, "function_response")
    assert responses["found"]["response"] == {"result": "12 jars of crème"}
    assert "we do not sell yachts" in responses["failed"]["response"]["error"]
    assert "12 jars" in json.dumps(stream.status_updates)
    assert shop.secret not in json.dumps([first.body, second.body, stream.status_updates, task])
    assert org.charges() == [RUN_MICROS + 3 * TOOL_CALL_MICROS]


@pytest.mark.parametrize(
    ("sdk", "mode"), [("python", "stateful"), ("javascript", "stateless"), ("python-0.3", "stateless-json")]
)
def test_a_gated_call_runs_once_after_it_is_approved_and_resent(connect, clerk, model, org, shop):
    caller = connect(clerk())
    task = pause(caller, model)

    early = caller.send(REQUEST)
    assert (early["id"], state(early)) == (task["id"], INPUT_REQUIRED)
    (request,) = pending(org)
    assert (request["tool"], request["arguments"], request["source"]) == ("refund", REFUND, "a2a")
    org.api.call("POST", f"/approvals/{request['id']}/decision", {"approved": True})
    assert shop.refunds == []

    assert carry_on(caller, model, task, REQUEST) == "Refunded A-17"
    assert shop.refunds == [REFUND]
    assert sorted(org.charges()) == [RUN_MICROS, RUN_MICROS + TOOL_CALL_MICROS]


@with_one_sdk
def test_the_model_hears_why_the_owner_rejected_its_call(connect, clerk, model, org, shop):
    caller = connect(clerk())
    task = pause(caller, model)
    (request,) = pending(org)
    org.api.call("POST", f"/approvals/{request['id']}/decision", {"approved": False, "reason": "Already paid back."})

    assert "Already paid back." in carry_on(caller, model, task, "Any news?", **on(task))
    assert shop.refunds == []


@with_the_1_0_sdks
@pytest.mark.parametrize(
    ("approved", "told", "refunds"), [(True, "Refunded A-17", [REFUND]), (False, "Wrong order.", [])]
)
def test_a_caller_decides_through_the_extension(connect, clerk, model, org, shop, approved, told, refunds):
    caller = connect(clerk("caller"), extension=HITL)
    task = pause(caller, model)
    request = extension_request(task)
    (tool,) = request["tools"]
    assert request["type"] == "tool_approval_request"
    assert (tool["call_id"], tool["name"], tool["args"]) == ("call-1", "refund", REFUND)

    def decision(tool_id):
        decided = {"id": tool_id, "approved": approved} | ({} if approved else {"rejection_reason": told})
        return extension_reply(task, type="tool_approval_response", approvals=[decided])

    with pytest.raises(SdkError, match="exactly once"):
        caller.send("Decided.", **decision("another-id"))
    assert (pending(org), shop.refunds) == ([], [])

    assert told in carry_on(caller, model, task, "Decided.", **decision(tool["id"]))
    assert shop.refunds == refunds


@with_one_sdk
@pytest.mark.parametrize(("approver", "extension"), [("owner", HITL), ("caller", "")], ids=["by-rule", "no-extension"])
def test_a_caller_cannot_decide_what_falls_to_the_owner(connect, clerk, model, org, shop, approver, extension):
    caller = connect(clerk(approver), extension=extension)
    task = pause(caller, model)
    assert HITL not in json.dumps(task["status"])
    (request,) = pending(org)

    own = extension_reply(task, type="tool_approval_response", approvals=[{"id": request["id"], "approved": True}])

    assert state(caller.send("I approve.", **own)) == INPUT_REQUIRED
    assert (pending(org), shop.refunds) == ([request], [])


@with_the_1_0_sdks
def test_a_question_is_asked_and_answered_through_the_extension(connect, llm_agent, model):
    caller = connect(llm_agent, extension=HITL)
    question = {"question": "To which account?", "choices": ["card", "voucher"], "multiple": False}
    task = pause(caller, model, "ask_user", {"questions": [question]})
    request = extension_request(task)
    assert request == {"type": "ask_user_request", "id": request["id"], "questions": [question]}

    reply = extension_reply(task, type="ask_user_response", id=request["id"], answers=[{"answer": ["voucher"]}])

    assert carry_on(caller, model, task, "Answered.", **reply) == "To which account?\nvoucher"


def test_without_the_extension_a_question_and_its_answer_are_plain_text(connect, llm_agent, model):
    caller = connect(llm_agent)
    task = pause(caller, model, "ask_user", {"questions": [{"question": "To which account?"}]})
    assert text_of(task["status"]["message"]["parts"]) == "To which account?"
    assert HITL not in json.dumps(task["status"])

    assert carry_on(caller, model, task, "My card.", **on(task)) == "My card."
