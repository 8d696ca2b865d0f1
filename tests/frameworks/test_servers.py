"""Real frameworks behind Portico: each looks like one well-behaved agent."""

import json
import os
import subprocess
from dataclasses import dataclass

import httpx
import pytest

from clerk_model import GREETING, LONG_ANSWER, QUESTION, THOUGHT, clerk
from environments import serving_script
from harness.model import running_model
from harness.processes import free_port
from servers import FORECAST
from support.scripted_backend import HITL, Wire, hitl, said
from support.tasks import COMPLETED, INPUT_REQUIRED, Stream, answer, reason, state, token_counts

SERVERS = ["adk", "strands", "strands chunks", "langgraph", "fasta2a", "agno", "maf", "maf chunks"]
# The others have no way to pause over A2A.
PAUSING = {"adk", "strands", "langgraph"}


@dataclass
class Server:
    framework: str
    url: str


@pytest.fixture(scope="module")
def http():
    with httpx.Client(timeout=120, trust_env=False) as client:
        yield client


@pytest.fixture(scope="module")
def model():
    with running_model(clerk) as running:
        yield running.base_url


@pytest.fixture(scope="module", params=SERVERS)
def server(request, model, http):
    framework, *options = request.param.split()
    port = free_port()
    origin = f"http://127.0.0.1:{port}"
    ready = {"langgraph": "/ok", "agno": "/health"}.get(framework, "/.well-known/agent-card.json")
    with serving_script(framework, "servers.py", framework, port, model, *options, ready_url=origin + ready):
        path = "/a2a/agents/greeter" if framework == "agno" else ""
        if framework == "langgraph":
            path = f"/a2a/{http.post(f'{origin}/assistants/search', json={}).json()[0]['assistant_id']}"
        yield Server(framework, origin + path)


@pytest.fixture
def front(org, http, server):
    def expose(a2a=None, **runtime):
        agent = org.expose("Greeter", {"kind": "remote", "url": server.url, **runtime}, rate_limit=0, **a2a or {})
        return Wire(http, agent)

    return expose


@pytest.fixture
def pausing(server):
    if server.framework not in PAUSING:
        pytest.skip("it cannot pause")


def test_every_door_gives_the_same_answer_once_and_no_thought(front, org):
    wire = front()
    done = wire.send("hi")
    assert (state(done), answer(done).strip()) == (COMPLETED, GREETING)
    assert THOUGHT not in json.dumps(done)

    events = list(wire.stream("hi"))
    assert Stream(iter(events)).read_to_end().text == answer(done)
    assert json.dumps(events, ensure_ascii=False).count("wörld") == 1

    simple = wire.http.post(f"{wire.agent.endpoint_url}/task", json={"task": "hi"}, headers=wire.headers).json()
    chat = org.api.call("POST", f"/agents/{wire.agent.slug}/chat", {"text": "hi"})
    command = [os.environ["PORTICO_BIN"], "call", wire.agent.endpoint_url, "hi"]
    printed = subprocess.check_output(command, env={"PORTICO_KEY": wire.agent.key}, encoding="utf-8")
    assert (simple["result"], chat["text"], printed.strip()) == (answer(done), answer(done), GREETING)


def test_a_long_answer_makes_a_reply_of_about_its_size(front):
    done = front().send("long")
    assert answer(done).strip() == LONG_ANSWER
    assert len(json.dumps(done)) < len(LONG_ANSWER) + 2000


def test_a_second_turn_is_in_the_same_conversation(front, server):
    wire = front()
    second = wire.send("count", contextId=wire.send("hi")["contextId"])
    # Agent Framework's executor starts a new session for each task.
    assert answer(second).strip() == f"You have sent {1 if server.framework == 'maf' else 2} messages."


def test_a_tool_turn_ends_in_its_answer_and_its_result_can_be_hidden(front, server):
    shown, hidden = front().send("weather"), front({"show_tool_calls": False}).send("weather")

    assert answer(shown).strip().endswith("It is sunny.")
    assert answer(hidden) == answer(shown)
    assert (FORECAST in json.dumps(shown)) == (server.framework in ("adk", "langgraph"))
    assert FORECAST not in json.dumps(hidden)
    assert token_counts(shown) == ((20, 10) if server.framework in ("adk", "agno") else (0, 0))


@pytest.mark.usefixtures("pausing")
def test_a_question_reaches_the_caller_in_words_and_its_answer_resumes_the_task(front):
    wire = front()
    paused = wire.send("ask_customer")
    assert (state(paused), said(paused).count(QUESTION)) == (INPUT_REQUIRED, 1)

    done = wire.send("York", taskId=paused["id"])
    assert (state(done), answer(done).strip()) == (COMPLETED, "The tool said: York")


@pytest.mark.usefixtures("pausing")
def test_a_question_that_is_cancelled_or_switched_off_leaves_its_context_usable(front):
    wire, strict = front(), front(questions=False)
    wire.call("CancelTask", id=wire.send("ask_customer", contextId="c")["id"])
    assert reason(strict.send("ask_customer", contextId="c")) == "UNUSABLE_PAUSE"

    assert [answer(each.send("hi", contextId="c")).strip() for each in (wire, strict)] == [GREETING] * 2


@pytest.mark.usefixtures("pausing")
@pytest.mark.parametrize("approved", [True, False])
def test_a_confirmation_is_the_owners_to_decide(front, org, approved):
    wire = front()
    paused = wire.send("pay")
    assert state(wire.send("yes", taskId=paused["id"])) == INPUT_REQUIRED
    (request,) = org.api.call("GET", "/approvals?status=pending")["items"]
    assert all(word in json.dumps([request["tool"], request["arguments"]]) for word in ("pay", "1250"))

    org.api.call("POST", f"/approvals/{request['id']}/decision", {"approved": approved})
    done = wire.send("pay", taskId=paused["id"])
    assert (state(done), "PAID 1250" in answer(done)) == (COMPLETED, approved)


@pytest.mark.usefixtures("pausing")
def test_a_confirmation_can_be_left_to_the_caller(front):
    plain = front(approver="caller")
    wire = Wire(plain.http, plain.agent, **{"A2A-Extensions": HITL})
    paused = wire.send("pay")
    (tool,) = paused["status"]["message"]["metadata"][HITL]["tools"]

    response = {"type": "tool_approval_response", "approvals": [{"id": tool["id"], "approved": True}]}
    assert "PAID 1250" in answer(wire.send("Go on.", taskId=paused["id"], **hitl(response)))


def test_a_run_that_ends_with_nothing_says_so(front, server):
    if server.framework != "agno":
        pytest.skip("only Agno reports a run that waits for a confirmation as completed")
    assert reason(front().send("pay")) == "EMPTY_ANSWER"
