"""Remote agents that drop streams, die, hang or send rubbish, and a Portico that is killed."""

import subprocess

import pytest

from harness.management import DEFAULT_RUN_MICROS
from harness.processes import wait_until
from support.callers import message
from support.scripted_backend import (
    CARD_PATH,
    FAILED,
    PROBE,
    SEND,
    TASK_ID,
    answers,
    chunk,
    drops,
    errs,
    hangs,
    health,
    in_turn,
    pauses,
    responds,
    returns,
    settled_charges,
    status,
    streams,
    task,
    task_0_3,
)
from support.tasks import COMPLETED, INPUT_REQUIRED, Stream, answer, reason, state

BEGUN = ({"task": task()}, chunk("one "))


def offer_the_rest(backend):
    """The task has gone on meanwhile, and can be found in every way."""
    backend.on["ListTasks"] = lambda request: returns(
        {"tasks": [task(id="another-task", history=[message("Other.")]), task(history=backend.messages())]}
    )(request)
    backend.on["GetTask"] = returns(task(text="one two "))
    backend.on["SubscribeToTask"] = streams(
        {"task": task(text="one two ")}, chunk("three", append=True), status(COMPLETED)
    )


def kill_and_restart(portico):
    with portico.server.killed():
        lapse = "UPDATE open_task SET due_at = now() WHERE leased"
        subprocess.run(["psql", "--no-psqlrc", "--quiet", "--command", lapse, portico.database_url], check=True)


@pytest.mark.parametrize(
    "script", [streams(*BEGUN, then="drop"), streams(*BEGUN), drops], ids=["dropped", "ended early", "before the task"]
)
def test_a_lost_stream_is_followed_again_without_a_second_send(front, backend, org, script):
    backend.on[SEND] = script
    offer_the_rest(backend)

    done = front().send()

    assert (state(done), answer(done)) == (COMPLETED, "one two three")
    assert len(backend.messages()) == 1
    assert backend.wait_for("SubscribeToTask").json["params"] == {"id": TASK_ID}
    assert settled_charges(org) == [DEFAULT_RUN_MICROS]


def test_a_streaming_caller_sees_each_word_once_across_a_lost_stream(front, backend):
    backend.on[SEND] = streams(*BEGUN, then="drop")
    offer_the_rest(backend)

    stream = Stream(front().stream()).read_to_end()

    assert (stream.state, stream.text) == (COMPLETED, "one two three")


@pytest.mark.parametrize("begun", [True, False], ids=["in mid-stream", "before the task"])
def test_a_task_is_followed_again_after_portico_is_killed(front, backend, org, portico, begun):
    backend.on[SEND] = streams(*BEGUN, then="hang") if begun else hangs
    offer_the_rest(backend)
    wire = front()
    task_id = wire.start()["id"]
    backend.wait_for(SEND)
    wait_until(lambda: not begun or wire.get(task_id).get("artifacts"), "the first chunk")

    kill_and_restart(portico)

    done = wire.at_rest(task_id)
    assert (state(done), answer(done)) == (COMPLETED, "one two three")
    assert len(backend.messages()) == 1
    assert settled_charges(org) == [DEFAULT_RUN_MICROS]


def test_a_recovered_run_waits_for_an_agent_that_is_restarting_too(front, backend, portico):
    backend.on[SEND] = streams(*BEGUN, then="hang")
    offer_the_rest(backend)
    wire = front()
    task_id = wire.start()["id"]
    wait_until(lambda: wire.get(task_id).get("artifacts"), "the first chunk")
    card, asked = backend.on[CARD_PATH], len(backend.received(CARD_PATH))
    backend.on[CARD_PATH] = responds(503, {})

    kill_and_restart(portico)
    # One of these is the probe at start, and the other is the run.
    wait_until(lambda: len(backend.received(CARD_PATH)) >= asked + 2, "the card to be asked for")
    backend.on[CARD_PATH] = card

    done = wire.at_rest(task_id)
    assert (state(done), answer(done)) == (COMPLETED, "one two three")


def test_an_answer_whose_stream_is_lost_does_not_bring_the_old_question_back(front, backend):
    """The agent has the answer, but has not yet moved its task out of the pause."""
    question = status(INPUT_REQUIRED, "Which?")
    paused = task(status=question["statusUpdate"]["status"])
    backend.on[SEND] = in_turn(streams({"task": task()}, question), streams({"task": paused}, then="drop"))
    backend.on["GetTask"] = in_turn(returns(paused), returns(task(COMPLETED, "Done.")))
    backend.on["SubscribeToTask"] = streams({"task": paused}, chunk("Done."), status(COMPLETED))
    wire = front()

    done = wire.send("Q3", taskId=wire.send()["id"])

    assert state(done) == COMPLETED


def test_a_second_question_that_comes_as_a_whole_task_is_put_to_the_caller(front, backend):
    again = task(status=status(INPUT_REQUIRED, "Which year?")["statusUpdate"]["status"])
    backend.on[SEND] = in_turn(pauses("Which quarter?"), streams({"task": again}))
    backend.on["GetTask"] = returns(again)
    wire = front()

    paused = wire.send("Q3", taskId=wire.send()["id"])

    assert (state(paused), paused["status"]["message"]["parts"]) == (INPUT_REQUIRED, [{"text": "Which year?"}])


def test_a_0_3_agent_that_never_named_its_task_is_not_sent_the_message_again(front, backend):
    backend.speak_0_3()
    backend.on["message/stream"] = drops

    failed = front().send()

    assert (state(failed), reason(failed)) == (FAILED, "OUTCOME_UNKNOWN")
    assert [each.name for each in backend.requests if each.command == "POST"] == [PROBE, PROBE, "message/stream"]


def test_a_0_3_task_is_followed_again_and_put_right_from_its_end(front, backend):
    ended = {"kind": "status-update", "final": True, **status("completed")["statusUpdate"]}
    backend.speak_0_3()
    backend.on["message/stream"] = streams(task_0_3("working", "one "), then="drop")
    backend.on["tasks/get"] = in_turn(
        returns(task_0_3("working", "one two ")), returns(task_0_3("completed", "one two three"))
    )
    backend.on["tasks/resubscribe"] = streams(ended)

    done = front().send()

    assert (state(done), answer(done)) == (COMPLETED, "one two three")
    assert [len(backend.received(method)) for method in ("message/stream", "tasks/resubscribe")] == [1, 1]


def test_a_cancel_finds_a_task_that_the_agent_has_not_named_yet(front, backend):
    backend.on[SEND] = hangs
    offer_the_rest(backend)
    wire = front()
    task_id = wire.start()["id"]
    backend.wait_for(SEND)

    wire.call("CancelTask", id=task_id)

    assert backend.wait_for("CancelTask").json["params"] == {"id": TASK_ID}


def test_an_agent_that_dies_and_forgets_its_task_fails_it_and_what_it_said_is_kept(front, backend, org):
    backend.on[SEND] = streams(*BEGUN, then="drop")
    backend.on["GetTask"] = in_turn(drops, responds(502, {}), errs(-32001, "Task not found"))

    failed = front().send()

    assert (state(failed), reason(failed), answer(failed)) == (FAILED, "OUTCOME_UNKNOWN", "one ")
    assert len(backend.messages()) == 1
    assert settled_charges(org) == [DEFAULT_RUN_MICROS]


def test_an_agent_that_hangs_is_timed_out_cancelled_and_counted_as_failing(front, backend, org):
    backend.on[SEND] = streams(*BEGUN, then="hang")
    wire = front(a2a={"run_timeout": "1s"})

    failed = wire.send()

    assert (state(failed), reason(failed)) == (FAILED, "RUN_TIMEOUT")
    assert backend.wait_for("CancelTask").json["params"] == {"id": TASK_ID}
    assert settled_charges(org) == [DEFAULT_RUN_MICROS]
    assert health(org, wire)["consecutive_failures"] == 1


@pytest.mark.parametrize(
    "script",
    [
        responds(200, b"<html>Welcome</html>"),
        responds(500, b"Traceback"),
        returns({"unheard": "of"}),
        streams(*BEGUN, b"{not json"),
        streams(*BEGUN, b"\xff\xfe"),
        streams(*BEGUN, status("TASK_STATE_ON_FIRE")),
        errs(-32603, "Internal error"),
    ],
    ids=["html", "500", "unknown result", "broken json", "not utf-8", "unknown state", "internal error"],
)
def test_rubbish_fails_the_task_cleanly(front, backend, org, script):
    backend.on[SEND] = script

    failed = front().send()

    assert (state(failed), reason(failed)) == (FAILED, "REMOTE_ERROR")
    assert len(backend.messages()) == 1
    assert settled_charges(org) == [DEFAULT_RUN_MICROS]


def test_a_nul_character_from_the_agent_does_not_stop_the_task_being_stored(front, backend):
    backend.on[SEND] = answers("a\0b")
    wire = front(a2a={"run_timeout": "5s"})

    stored = wire.get(wire.send()["id"])

    assert (state(stored), answer(stored)[0], answer(stored)[-1]) == (COMPLETED, "a", "b")


def test_an_agent_that_does_not_stream_is_polled_again_after_portico_is_killed(front, backend, portico):
    backend.card["capabilities"] = {}
    backend.on |= {"SendMessage": returns({"task": task()}), "GetTask": returns(task(text="one "))}
    wire = front()
    task_id = wire.start()["id"]
    wait_until(lambda: wire.get(task_id).get("artifacts"), "the first words")

    kill_and_restart(portico)
    backend.on["GetTask"] = returns(task(COMPLETED, "one two"))

    done = wire.at_rest(task_id)
    assert (state(done), answer(done), len(backend.received("SendMessage"))) == (COMPLETED, "one two", 1)
