"""Each official SDK follows, rejoins and cancels a task while its model is still answering."""

import time

import pytest

from harness.management import DEFAULT_RUN_MICROS
from harness.processes import PATIENCE_SECONDS, wait_until
from support.callers import SDKS
from support.tasks import CANCELED, COMPLETED, WORKING, Stream, answer, state, token_counts

pytestmark = pytest.mark.waits

KEEP_ALIVE_SECONDS = 15


def test_each_chunk_reaches_the_caller_before_the_model_says_the_next(connect, llm_agent, model):
    caller = connect(llm_agent)
    stream = Stream(caller.stream("How was the quarter?"))
    call = model.next_call()
    assert call.body["messages"][-1] == {"role": "user", "content": "How was the quarter?"}

    said = ""
    for chunk in ("Revenue ", "rose 📈", "\nby 4%."):
        call.say(chunk)
        said += chunk
        stream.read_until(said)
    call.finish(input_tokens=31, output_tokens=9)
    stream.read_to_end()

    assert (stream.state, stream.text) == (COMPLETED, said)
    task = caller.get(stream.task["id"])
    assert answer(task) == said
    assert token_counts(task) == (31, 9)


def test_cancel_ends_the_stream_and_closes_the_model_connection(connect, llm_agent, model, org):
    watcher, canceller = connect(llm_agent), connect(llm_agent)
    stream = Stream(watcher.stream("Tell me everything."))
    call = model.next_call()
    call.say("It began")
    stream.read_until("It began")
    assert not call.closed.is_set()

    assert state(canceller.cancel(stream.task["id"])) == CANCELED

    assert call.closed.wait(PATIENCE_SECONDS)
    assert stream.read_to_end().state == CANCELED
    task = canceller.get(stream.task["id"])
    assert (state(task), answer(task)) == (CANCELED, "It began")
    wait_until(lambda: org.balance()["held_micros"] == 0, "the hold to be released")
    assert org.charges() == [DEFAULT_RUN_MICROS]


def test_a_task_sent_without_waiting_is_polled_to_its_end(connect, llm_agent, model):
    caller = connect(llm_agent)
    task_id = caller.send("Take your time.", immediately=True)["id"]
    call = model.next_call()
    assert state(caller.get(task_id)) == WORKING

    call.say("Done.")
    call.finish()

    wait_until(lambda: state(caller.get(task_id)) != WORKING, "the task to end")
    task = caller.get(task_id)
    assert (state(task), answer(task)) == (COMPLETED, "Done.")


def test_a_caller_that_lost_its_stream_resubscribes_and_misses_nothing(connect, llm_agent, model):
    first = connect(llm_agent)
    lost = Stream(first.stream("Count to three."))
    call = model.next_call()
    call.say("one ")
    lost.read_until("one ")
    first.close()
    call.say("two ")

    rejoined = Stream(connect(llm_agent).subscribe(lost.task["id"]))
    rejoined.read_until("one two ")
    call.say("three")
    call.finish()
    rejoined.read_to_end()

    assert (rejoined.state, rejoined.text) == (COMPLETED, "one two three")


@pytest.mark.parametrize("sdk", ["python-0.3"])
def test_only_the_last_update_of_a_0_3_stream_is_final(connect, llm_agent, model):
    stream = Stream(connect(llm_agent).stream("Hello."))
    call = model.next_call()
    call.say("Hello.")
    call.finish()

    *earlier, last = stream.read_to_end().status_updates

    assert last["final"]
    assert not any(update["final"] for update in earlier)


def test_every_sdk_sits_through_a_keep_alive(connect_with, llm_agent, model):
    """Once an event has had an id, the 0.3 SDK takes a comment and a blank line for an empty event, and fails."""
    task_id = connect_with("python", llm_agent).send("Think hard.", immediately=True)["id"]
    call = model.next_call()
    streams = [Stream(connect_with(sdk, llm_agent).subscribe(task_id)) for sdk in SDKS]

    # The SDKs hide comments, so there is no signal to wait for.
    time.sleep(KEEP_ALIVE_SECONDS + 2)
    call.say("42")
    call.finish()

    for stream in streams:
        stream.read_to_end()
        assert (stream.state, stream.text) == (COMPLETED, "42")
