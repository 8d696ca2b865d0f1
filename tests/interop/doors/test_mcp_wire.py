"""The MCP door on the wire: retries, lost connections, tasks, sessions and refusals."""

import pytest

from harness.model import running_model
from harness.portico import running_replica
from harness.processes import PATIENCE_SECONDS, wait_until
from support.mcp_door import EARLIER, FORMS, TASKS, Wire, clerk_script, llm_tool, messages_in, outcome_of

pytestmark = pytest.mark.waits


@pytest.fixture(scope="module")
def portico_settings():
    return {"PORTICO_MCP_ORIGINS": "https://a.example,https://app.example"}


@pytest.fixture(scope="module")
def replicas(portico):
    with running_replica(portico.env) as other:
        yield [portico.url, other.url]


@pytest.fixture
def wires(http, replicas):
    """A caller at the key's endpoint on one replica, and at the agent's on the other."""

    def connect(agent, capabilities=None):
        urls = [f"{replicas[0]}/api/v1/mcp", f"{replicas[1]}/api/v1/a2a/agents/{agent.slug}/mcp"]
        return [Wire(http, url, agent.key, capabilities) for url in urls]

    return connect


@pytest.fixture
def scripted():
    with running_model(clerk_script) as model:
        yield model


def text_of(result):
    return result["content"][0]["text"]


def test_a_dropped_call_goes_on_only_if_it_is_retried_and_is_charged_once(model, org, wires):
    agent = llm_tool(org, model)
    one, other = wires(agent)
    first = one.start(agent, "Hello", request_id="retried")
    retried = model.next_call()
    forgotten = one.start(agent, "Hello", request_id="forgotten")
    abandoned = model.next_call()
    retry = other.start(agent, "Hello", request_id="retried")
    first.close()
    forgotten.close()

    # The call that was dropped later has been cancelled, so the time for the other is up too.
    assert abandoned.closed.wait(PATIENCE_SECONDS)
    retried.reply("Once")
    assert text_of(outcome_of(retry)) == text_of(one.call(agent, "Hello", request_id="retried")) == "Once"
    late = other.call(agent, "Hello", request_id="forgotten")
    assert (late["isError"], late["structuredContent"]["state"]) == (True, "canceled")
    assert len(model.calls) == len(org.api.call("GET", "/tasks")["items"]) == 2

    reused = one.call(agent, "Something else", request_id="retried")
    assert reused["isError"]
    assert "request_id was already used" in text_of(reused)


def test_a_retry_is_one_charge_under_its_own_source(org, wires):
    agent = org.expose("Echo", {"kind": "echo"}, mcp=True)
    first, second = (wire.call(agent, "Hello", request_id="a") for wire in wires(agent))
    assert first == second
    assert len(org.charges()) == 1
    assert [row["source"] for row in org.usage()] == ["mcp"]


def test_a_forms_state_is_its_callers_and_answers_only_its_own_question(module_org, scripted, wires):
    agent = llm_tool(module_org, scripted)
    one, other = wires(agent, FORMS)
    asked = one.call(agent, "An order", request_id="a")
    [key] = asked["inputRequests"]

    def answer(wire, content, state=asked["requestState"], key=key):
        responses = {key: {"action": "accept", "content": content}}
        call = {"name": agent.slug, "arguments": {"message": "An order", "request_id": "a"}}
        return wire.ask("tools/call", {**call, "requestState": state, "inputResponses": responses})

    stranger = module_org.api.call("POST", "/keys", {"name": "Other", "agents": [agent.slug]})["key"]
    for refused in [
        answer(Wire(one.http, one.url, stranger, FORMS), {"answer": "S"}),
        answer(one, {"answer": "S"}, state=asked["requestState"][:-4]),
        answer(one, {"answer": 5}),
    ]:
        assert refused["code"] == -32602
    assert answer(one, {"answer": "S"}, key="another")["inputRequests"] == asked["inputRequests"]

    done = answer(other, {"answer": "L"})
    assert text_of(done).endswith("L")
    assert answer(one, {"answer": "S"}) == done
    assert len(scripted.calls) == 2


def test_a_task_is_polled_answered_and_cancelled_on_any_replica(model, module_org, wires):
    agent = llm_tool(module_org, model)
    one, other = wires(agent, TASKS | FORMS)

    def polled(task, status):
        handle = {"taskId": task["taskId"]}
        wait_until(lambda: other.ask("tasks/get", handle)["status"] == status, f"the task is {status}")
        return one.ask("tasks/get", handle)

    task = one.call(agent, "An order", request_id="a")
    assert (task["resultType"], task["status"], task["ttlMs"]) == ("task", "working", None)
    assert other.call(agent, "An order", request_id="a")["taskId"] == task["taskId"]
    questions = [{"question": "Which?", "choices": ["A", "B"], "multiple": True}, {"question": "Why?"}]
    model.next_call().call_tools(("ask", "ask_user", {"questions": questions}))
    [key] = polled(task, "input_required")["inputRequests"]
    responses = {key: {"action": "accept", "content": {"answer_1": ["A", "B"], "answer_2": "Because"}}}
    for wire in [one, other]:
        assert wire.ask("tasks/update", {"taskId": task["taskId"], "inputResponses": responses})["resultType"]
    resumed = model.next_call()
    assert "Which?\nA, B\n\nWhy?\nBecause" in resumed.tool_results["ask"]
    resumed.reply("Done")
    done = polled(task, "completed")
    assert text_of(done["result"]) == "Done"
    assert done["ttlMs"] >= 30 * 60 * 1000

    unwanted = one.call(agent, "Hello")
    model.next_call()
    other.ask("tasks/cancel", {"taskId": unwanted["taskId"]})
    polled(unwanted, "cancelled")

    stranger = module_org.api.call("POST", "/keys", {"name": "Other", "agents": [agent.slug]})["key"]
    for url in [one.url, other.url]:
        assert Wire(one.http, url, stranger, TASKS).ask("tasks/get", {"taskId": task["taskId"]})["code"] == -32602


def test_a_cut_off_answer_is_an_error_and_a_report_is_a_resource(module_org, scripted, wires):
    agent = llm_tool(module_org, scripted)
    one, _ = wires(agent)
    cut = one.call(agent, "Please ramble")
    assert (cut["isError"], cut["_meta"]["portico/reason"]) == (True, "OUTPUT_LIMIT")
    assert "cut off" in text_of(cut)
    assert cut["content"][1]["text"].endswith("On and")

    _, report, _ = one.call(agent, "A report")["content"]
    assert (report["resource"]["mimeType"], report["resource"]["text"]) == ("text/markdown", "# Up")


def test_a_session_is_its_callers_and_outlives_a_lost_connection(http, model, module_org, replicas):
    agent = llm_tool(module_org, model)
    headers = {"Authorization": f"Bearer {agent.key}", "Accept": "application/json, text/event-stream"}

    def post(replica, method, params, **more):
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        request = http.build_request("POST", f"{replicas[replica]}/api/v1/mcp", json=body, headers=headers | more)
        return http.send(request, stream=True)

    for asked, agreed in [("2025-03-26", "2025-03-26"), ("2025-06-18", "2025-06-18"), ("1999-01-01", EARLIER)]:
        opened = post(0, "initialize", {"protocolVersion": asked, "capabilities": {}})
        assert outcome_of(opened)["protocolVersion"] == agreed
    headers["Mcp-Session-Id"] = opened.headers["mcp-session-id"]

    call = {"name": agent.slug, "arguments": {"message": "Hello", "request_id": "a"}, "_meta": {"progressToken": 7}}
    dropped = post(1, "tools/call", call)
    assert next(messages_in(dropped))["params"] == {"progressToken": 7, "progress": 1, "message": "Working"}
    dropped.close()
    model.next_call().reply("Still here")
    assert text_of(outcome_of(post(0, "tools/call", call, Accept="application/json"))) == "Still here"

    unknown = post(0, "resources/list", {})
    assert (unknown.status_code, outcome_of(unknown)["code"]) == (200, -32601)
    stranger = module_org.api.call("POST", "/keys", {"name": "Other", "agents": [agent.slug]})["key"]
    assert post(0, "ping", {}, Authorization=f"Bearer {stranger}").status_code == 404
    assert http.get(f"{replicas[0]}/api/v1/mcp", headers=headers).status_code == 405
    assert http.delete(f"{replicas[0]}/api/v1/mcp", headers=headers).status_code == 405


def test_refusals_keep_their_status_and_name_their_cause(http, org, wires):
    agent = org.expose("Echo", {"kind": "echo"}, mcp=True, rate_limit=0)
    one, other = wires(agent)

    for wire in [one, other]:
        path = wire.url.split("/", 3)[3]
        bad_token = Wire(http, wire.url, "wrong").open("tools/list")
        for response, error in [(bad_token, 'error="invalid_token", '), (http.get(wire.url), "")]:
            assert response.status_code == 401
            assert response.headers["www-authenticate"].startswith(f"Bearer {error}resource_metadata=")
            assert f'/.well-known/oauth-protected-resource/{path}"' in response.headers["www-authenticate"]
        origins = {"https://evil.example": 403, "null": 403, "https://app.example": 200, "http://localhost:6274": 200}
        assert {page: wire.open("tools/list", headers={"Origin": page}).status_code for page in origins} == origins
        assert wire.ask("tools/call", {"name": "nobody"})["code"] == -32602
        assert wire.ask("tools/list", {"cursor": "x"})["code"] == -32602

    for arguments, cause in [({"message": " "}, "message"), ({"message": "a", "size": 1}, "size"), ({}, "message")]:
        refused = one.ask("tools/call", {"name": agent.slug, "arguments": arguments})
        assert refused["isError"]
        assert cause in text_of(refused)
    assert text_of(one.call(agent, "a", context_id="c" * 2000)).startswith("context_id:")
    for body, code in [(b"{", -32700), (b"[]", -32600), (b'{"jsonrpc": "2.0", "id": null, "method": "ping"}', -32600)]:
        response = http.post(one.url, content=body, headers={"Authorization": f"Bearer {agent.key}"})
        assert (response.status_code, response.json()["error"]["code"]) == (400, code)

    grant = f"/agents/{agent.slug}/grants/{agent.key_id}"
    org.api.call("PUT", grant, {"monthly_budget_micros": 1})
    spent = one.call(agent, "Hello")
    assert (spent["isError"], spent["_meta"]["portico/reason"]) == (True, "BUDGET_SPENT")

    org.api.call("PUT", grant, {"monthly_budget_micros": None, "rate_limit": 1})
    one.call(agent, "Hello")
    limited = one.start(agent, "Hello")
    assert (limited.status_code, outcome_of(limited)["data"]["reason"]) == (429, "RATE_LIMITED")
    assert int(limited.headers["retry-after"]) >= 1

    org.api.call("PATCH", f"/agents/{agent.slug}/a2a", {"mcp": False})
    assert one.ask("tools/list")["tools"] == []
    assert one.call(agent, "Hello")["code"] == -32602
    assert other.open("tools/list").status_code == other.start(agent, "Hello").status_code == 404
