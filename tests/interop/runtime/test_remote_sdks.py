"""Agents built on the official SDKs are fronted, and called in both versions of the protocol."""

from contextlib import closing

import pytest

from harness.management import DEFAULT_RUN_MICROS, Organization
from harness.processes import wait_until
from support.callers import Caller
from support.remote_agents import REMOTE_AGENTS, running_remote_agent
from support.scripted_backend import Wire, said
from support.tasks import CANCELED, COMPLETED, INPUT_REQUIRED, Stream, answer, state


@pytest.fixture(scope="module")
def org(portico):
    return Organization.sign_up(portico.url)


@pytest.fixture(scope="module", params=REMOTE_AGENTS, ids="{} agent".format)
def agent(request, org):
    with running_remote_agent(request.param) as url:
        yield org.expose("Fronted", {"kind": "remote", "dialect": "a2a", "url": url}, rate_limit=0)


@pytest.fixture(scope="module", params=["javascript", "python-0.3"], ids="{} caller".format)
def caller(request, agent):
    with closing(Caller(request.param, agent.card_url, agent.key)) as caller:
        yield caller


def test_a_blocking_call_is_answered_and_charged(caller, org):
    before = org.balance()["balance_micros"]

    task = caller.send("Café 📈")

    assert (state(task), answer(task)) == (COMPLETED, "Heard: Café 📈")
    assert before - org.balance()["balance_micros"] == DEFAULT_RUN_MICROS


def test_a_stream_is_relayed_and_stored(caller):
    stream = Stream(caller.stream("Hello")).read_to_end()

    assert (stream.state, stream.text) == (COMPLETED, "Heard: Hello")
    assert answer(caller.get(stream.task["id"])) == "Heard: Hello"


def test_an_answer_continues_the_task_that_asked(caller):
    asked = caller.send("ask")
    assert (state(asked), said(asked)) == (INPUT_REQUIRED, "Which quarter?")

    task = caller.send("Q3", taskId=asked["id"], contextId=asked["contextId"])

    assert (task["id"], state(task), answer(task)) == (asked["id"], COMPLETED, "Answer: Q3")


def test_turns_of_one_context_share_the_remote_context(caller):
    context = caller.send("one")["contextId"]
    caller.send("elsewhere")
    caller.send("two", contextId=context)

    assert answer(caller.send("recall", contextId=context)) == "Heard: one,two"


def test_cancel_goes_upstream(caller, agent, http):
    stream = Stream(Wire(http, agent).stream("wait"))
    stream.read_until("Heard: ")

    assert state(caller.cancel(stream.task["id"])) == CANCELED

    assert stream.read_to_end().state == CANCELED
    context = stream.task["contextId"]
    wait_until(lambda: "cancel" in answer(Wire(http, agent).send("recall", contextId=context)), "the agent's cancel")
