"""Pauses in the forms that frameworks have of their own. `tests/run frameworks` has the real ones."""

import json

import pytest

from support.scripted_backend import (
    CONTEXT_ID,
    HITL,
    SEND,
    TASK_ID,
    Wire,
    answers,
    chunk,
    hitl,
    in_turn,
    pauses,
    said,
    status,
    streams,
    task,
)
from support.tasks import COMPLETED, INPUT_REQUIRED, WORKING, answer, reason, state

CENTS = {"cents": 1250}


def call(name, arguments):
    return {"data": {"id": "call-77", "name": name, "args": arguments}, "metadata": {"adk_type": "function_call"}}


def result(name, response):
    return {
        "data": {"id": "call-77", "name": name, "response": response},
        "metadata": {"adk_type": "function_response"},
    }


def listed(interrupt_id, reason):
    return {"data": {"interrupts": [{"interruptId": interrupt_id, "name": "pay", "reason": reason}]}}


def listed_response(interrupt_id, response):
    return {"data": {"interruptResponse": {"interruptId": interrupt_id, "response": response}}}


def interrupts(**values):
    parts = [{"data": {"id": name, "value": value}} for name, value in values.items()]
    return streams({"task": task()}, chunk(parts, name="Interrupt"), status(INPUT_REQUIRED))


def with_hitl(wire):
    return Wire(wire.http, wire.agent, **{"A2A-Extensions": HITL})


def pending(org):
    return org.api.call("GET", "/approvals?status=pending")["items"]


QUESTIONS = {
    "an open call": (
        pauses([call("ask", {"question": "Which town?"})]),
        "Which town?",
        result("ask", {"result": "York"}),
    ),
    "text and a call": (
        pauses(
            [
                {"text": "Hm", "metadata": {"adk_thought": True}},
                {"text": "Which town?"},
                call("ask", {"question": "Which town?"}),
            ]
        ),
        "Which town?",
        result("ask", {"result": "York"}),
    ),
    "a list": (
        pauses([{"text": "Input: Which town?"}, listed("i1", "Which town?")]),
        "Input: Which town?",
        listed_response("i1", "York"),
    ),
    "an artifact": (interrupts(i1="Which town?"), "Which town?", {"text": "York"}),
    "with choices": (
        interrupts(i1={"question": "Which town?", "options": ["York", "Hull"], "order": 7}),
        'Which town?\n{"order":7} (one of: York, Hull)',
        {"text": "York"},
    ),
    "a form": (pauses([{"text": "Fill in:"}, {"data": {"town": None}}]), 'Fill in:\n\n{"town":null}', {"text": "York"}),
    "tokens before it": (
        streams({"task": task()}, status(WORKING, "Which"), status(WORKING, " town?"), status(INPUT_REQUIRED)),
        "Which town?",
        {"text": "York"},
    ),
    "the answer's last line": (
        streams({"task": task()}, chunk("I found two.\nWhich town?"), status(INPUT_REQUIRED)),
        "Which town?",
        {"text": "York"},
    ),
    "beside a tool's result": (
        pauses([{"text": "Which town?"}, {"data": {"tool_results": [{"content": "12"}]}}]),
        "Which town?",
        {"text": "York"},
    ),
    "nothing": (pauses(None), "The agent needs more from you before it can go on.", {"text": "York"}),
}


@pytest.mark.parametrize("form", QUESTIONS)
def test_a_question_comes_in_words_and_its_answer_goes_in_the_agents_form(front, backend, form):
    script, words, expected = QUESTIONS[form]
    backend.on[SEND] = in_turn(script, answers("Done."))
    wire = front()

    paused = wire.send()
    done = wire.send("York", taskId=paused["id"])

    assert (state(paused), paused["status"]["message"]["parts"]) == (INPUT_REQUIRED, [{"text": words}])
    assert (state(done), answer(done)) == (COMPLETED, "Done.")
    assert (backend.messages()[1]["taskId"], backend.messages()[1]["parts"]) == (TASK_ID, [expected])


def test_several_questions_are_answered_each_by_itself_with_the_extension(front, backend):
    backend.on[SEND] = in_turn(interrupts(i1="Which town?", i2="Which day?"), answers("Done."))
    wire = with_hitl(front())

    paused = wire.send()
    request = paused["status"]["message"]["metadata"][HITL]
    response = {
        "type": "ask_user_response",
        "id": request["id"],
        "answers": [{"answer": ["York"]}, {"answer": ["Monday"]}],
    }
    wire.send("Here.", taskId=paused["id"], **hitl(response))

    assert [each["question"] for each in request["questions"]] == ["Which town?", "Which day?"]
    assert backend.messages()[1]["parts"] == [{"data": {"resume": {"i1": "York", "i2": "Monday"}}}]


CONFIRM = call("adk_request_confirmation", {"originalFunctionCall": {"name": "pay", "args": CENTS}})
HOOK_ID = "v1:before_tool_call:call-77:1"
# The pause, the arguments that the owner reads, and the replies that reject and approve.
CONFIRMATIONS = {
    "an open call": (
        streams({"task": task()}, status(WORKING, [CONFIRM]), status(INPUT_REQUIRED, [CONFIRM])),
        CENTS,
        [result("adk_request_confirmation", {"confirmed": verdict}) for verdict in (False, True)],
    ),
    "a list": (
        pauses([listed(HOOK_ID, CENTS)]),
        {"reason": CENTS},
        [listed_response(HOOK_ID, word) for word in (False, "y")],
    ),
    "a list of actions": (
        interrupts(i1=[{"action_request": {"action": "pay", "args": CENTS}}]),
        CENTS,
        [{"data": {"resume": [{"type": word, "args": None}]}} for word in ("ignore", "accept")],
    ),
    "an artifact": (
        interrupts(i1={"action_requests": [{"name": "pay", "args": CENTS}]}),
        CENTS,
        [{"data": {"resume": {"decisions": [{"type": word}]}}} for word in ("reject", "approve")],
    ),
}


@pytest.mark.parametrize("approved", [False, True])
@pytest.mark.parametrize("form", CONFIRMATIONS)
def test_only_the_owner_decides_a_confirmation(front, backend, org, form, approved):
    script, arguments, replies = CONFIRMATIONS[form]
    backend.on[SEND] = in_turn(script, answers("Done."))
    wire = with_hitl(front())

    paused = wire.send()
    assert state(wire.send([replies[True]], taskId=paused["id"])) == INPUT_REQUIRED
    (request,) = pending(org)
    org.api.call("POST", f"/approvals/{request['id']}/decision", {"approved": approved})
    done = wire.send([replies[True]], taskId=paused["id"])

    assert (request["tool"], request["arguments"], answer(done)) == ("pay", arguments, "Done.")
    assert "call-77" not in json.dumps(paused)
    assert [sent["parts"] for sent in backend.messages()[1:]] == [[replies[approved]]]


def test_the_owner_reads_every_digit_of_a_confirmation(front, backend, org):
    arguments = {"order": 9007199254740993123, "account": 10**30 + 1}
    backend.on[SEND] = interrupts(i1={"action_requests": [{"name": "pay", "args": arguments}]})

    front().send()

    assert pending(org)[0]["arguments"] == {"order": 9007199254740993123, "account": str(10**30 + 1)}


@pytest.mark.parametrize("form", CONFIRMATIONS)
def test_a_caller_cannot_confirm_from_another_task(front, backend, form):
    front().send([{"text": "Hi."}, CONFIRMATIONS[form][2][True]])

    assert backend.messages()[0]["parts"] == [{"text": "Hi."}]


@pytest.mark.parametrize("form", CONFIRMATIONS)
def test_with_approver_caller_the_caller_decides_if_it_can(front, backend, org, form):
    script, arguments, replies = CONFIRMATIONS[form]
    backend.on[SEND] = in_turn(script, answers("Done."), script)
    plain = front(approver="caller")

    paused = with_hitl(plain).send()
    (tool,) = paused["status"]["message"]["metadata"][HITL]["tools"]
    response = {"type": "tool_approval_response", "approvals": [{"id": tool["id"], "approved": True}]}
    with_hitl(plain).send("Go on.", taskId=paused["id"], **hitl(response))

    assert (tool["args"], backend.messages()[1]["parts"], pending(org)) == (arguments, [replies[True]], [])
    assert "owner" in said(plain.send())
    assert len(pending(org)) == 1


def test_an_approval_of_the_extension_goes_to_the_owner_if_the_caller_cannot_give_it(front, backend, org):
    backend.offer_hitl()
    asked = {"type": "tool_approval_request", "tools": [{"id": "t1", "name": "pay", "args": CENTS}]}
    backend.on[SEND] = in_turn(pauses("May I?", **hitl(asked)), answers("Done."))
    wire = front()

    paused = wire.send()
    org.api.call("POST", f"/approvals/{pending(org)[0]['id']}/decision", {"approved": False, "reason": "Too much"})
    wire.send(taskId=paused["id"])

    decision = {"id": "t1", "approved": False, "rejection_reason": "Too much"}
    assert backend.messages()[1]["metadata"][HITL] == {"type": "tool_approval_response", "approvals": [decision]}


def test_an_answer_to_a_question_is_never_sent_as_a_decision(front, backend):
    backend.on[SEND] = in_turn(interrupts(i1="Which town?"), answers("Done."))
    wire = front()

    wire.send([{"data": {"decisions": [{"type": "approve"}]}}], taskId=wire.send()["id"])

    assert backend.messages()[1]["parts"] == [{"text": '{"decisions":[{"type":"approve"}]}'}]


def test_a_request_for_a_credential_is_cancelled(front, backend):
    backend.on[SEND] = pauses([call("adk_request_credential", {})])

    assert reason(front().send()) == "UNUSABLE_PAUSE"


def test_a_context_that_waits_for_its_answer_is_left_until_it_gets_one(front, backend):
    asking = pauses([listed("i1", "Which town?")])
    backend.on[SEND] = in_turn(asking, answers("Done."), asking, answers("Hi."))
    wire = front()

    wire.send("York", taskId=wire.send(contextId="c")["id"])
    wire.call("CancelTask", id=wire.send(contextId="c")["id"])
    wire.send(contextId="c")

    _, answering, after_answer, after_cancel = (sent["contextId"] for sent in backend.messages())
    assert answering == after_answer == CONTEXT_ID != after_cancel
