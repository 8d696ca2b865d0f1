"""Portico as the remote agent: behind another Portico, and called as Agent Kourier calls its backends."""

import pytest

from harness.management import DEFAULT_RUN_MICROS, Organization
from harness.portico import running_portico
from harness.processes import PATIENCE_SECONDS
from support.callers import message
from support.scripted_backend import (
    CARD_PATH,
    HITL,
    SEND,
    Wire,
    answers,
    hitl,
    in_turn,
    pauses,
    settled_charges,
)
from support.tasks import CANCELED, COMPLETED, INPUT_REQUIRED, Stream, answer, response_parts, state

APPROVAL = {"type": "tool_approval_request", "tools": [{"id": "t1", "call_id": "c1", "name": "wipe", "args": {}}]}
APPROVED = {"type": "tool_approval_response", "approvals": [{"id": "t1", "approved": True}]}


@pytest.fixture(scope="module")
def outer_portico():
    with running_portico() as server:
        yield server


@pytest.fixture
def outer_org(outer_portico):
    return Organization.sign_up(outer_portico.url)


@pytest.fixture
def through_outer(outer_org, http):
    def through_outer(agent, dialect="a2a", **headers):
        runtime = {"kind": "remote", "dialect": dialect, "url": agent.endpoint_url, "identity": {"token": agent.key}}
        return Wire(http, outer_org.expose("Outer", runtime, rate_limit=0), **headers)

    return through_outer


@pytest.fixture
def kourier(http):
    return lambda agent: Wire(http, agent, **{"A2A-Version": "1.0", "A2A-Extensions": HITL})


@pytest.mark.parametrize("dialect", ["a2a", "task"])
def test_one_portico_fronts_another_and_each_charges_once(through_outer, echo_agent, org, outer_org, dialect):
    parts = [{"text": "Hello."}, {"data": {"quarter": 3}}]

    task = through_outer(echo_agent, dialect).send(parts)

    assert (state(task), response_parts(task)) == (COMPLETED, parts)
    assert settled_charges(org) == settled_charges(outer_org) == [DEFAULT_RUN_MICROS]


def test_chunks_come_through_both_as_they_are_said_and_cancel_reaches_the_model(through_outer, llm_agent, model):
    wire = through_outer(llm_agent)
    stream = Stream(wire.stream())
    call = model.next_call()
    call.say("It ")
    stream.read_until("It ")
    call.say("began")
    stream.read_until("It began")

    wire.call("CancelTask", id=stream.task["id"])

    assert stream.read_to_end().state == CANCELED
    assert call.closed.wait(PATIENCE_SECONDS)


def test_an_approval_passes_through_both(through_outer, front, backend):
    backend.offer_hitl()
    backend.on[SEND] = in_turn(pauses("May I?", **hitl(APPROVAL)), answers("Wiped."))
    wire = through_outer(front().agent, **{"A2A-Extensions": HITL})

    paused = wire.send()
    assert paused["status"]["message"]["metadata"][HITL] == APPROVAL

    assert answer(wire.send("Yes.", taskId=paused["id"], **hitl(APPROVED))) == "Wiped."
    assert backend.messages()[1]["metadata"][HITL] == APPROVED


def test_kourier_accepts_the_card(echo_agent, http):
    card = http.get(echo_agent.endpoint_url + CARD_PATH).json()

    assert card["capabilities"]["streaming"] is True
    assert {"url": echo_agent.endpoint_url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"} in (
        card["supportedInterfaces"]
    )
    assert [each.get("required", False) for each in card["capabilities"]["extensions"] if each["uri"] == HITL] == [
        False
    ]


def test_kourier_restarts_finds_its_turn_and_resends_without_a_second_run(kourier, llm_agent, model, org):
    wire, sent = kourier(llm_agent), message("Investigate.", contextId="slack:C024/1712.0042")
    events = wire.events(SEND, message=sent)
    lost = Stream(events)
    call = model.next_call()
    call.say("Disk ")
    lost.read_until("Disk ")
    events.close()

    (found,) = wire.call("ListTasks", contextId=sent["contextId"])["tasks"]
    assert sent["messageId"] in [each["messageId"] for each in found["history"]]
    followed = Stream(wire.events("SubscribeToTask", id=found["id"]))
    resent = Stream(wire.events(SEND, message=sent))
    call.say("full.")
    call.finish()

    for stream in (followed.read_to_end(), resent.read_to_end()):
        assert (stream.task["id"], stream.state, stream.text) == (lost.task["id"], COMPLETED, "Disk full.")
    assert settled_charges(org) == [DEFAULT_RUN_MICROS]


def test_kourier_is_not_told_busy_by_a_task_that_has_ended(kourier, echo_agent):
    """It resends for ever on -32004, so a resend must join its task, even a finished one."""
    wire, sent = kourier(echo_agent), message("Hello.", contextId="thread")
    first = Stream(wire.events(SEND, message=sent)).read_to_end()

    again = Stream(wire.events(SEND, message=sent)).read_to_end()

    assert (again.task["id"], again.state, again.text) == (first.task["id"], COMPLETED, "Hello.")


@pytest.mark.parametrize(("asked", "reply"), [({}, {}), (hitl(APPROVAL), hitl(APPROVED))], ids=["words", "approval"])
def test_kourier_can_use_a_pause_and_resend_its_answer(kourier, front, backend, asked, reply):
    backend.offer_hitl()
    backend.on[SEND] = in_turn(pauses("May I?", **asked), answers("Done."))
    wire = kourier(front().agent)

    paused = Stream(wire.stream(contextId="thread")).read_to_end()
    pause = paused.status_updates[-1]["status"]["message"]
    assert (paused.state, pause["parts"]) == (INPUT_REQUIRED, [{"text": "May I?"}])
    assert pause.get("extensions") == asked.get("extensions")
    sent = message("Yes.", taskId=paused.task["id"], contextId="thread", **reply)

    for _ in range(2):
        done = Stream(wire.events(SEND, message=sent)).read_to_end()
        assert (done.state, done.text) == (COMPLETED, "Done.")
    assert len(backend.messages()) == 2
    assert wire.post("GetTask", id=paused.task["id"]).headers["A2A-Extensions"] == HITL
