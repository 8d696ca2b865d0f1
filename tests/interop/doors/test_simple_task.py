"""The simple task dialect: outward to an agent that serves POST /task, and inward at every exposed agent."""

from dataclasses import replace

import pytest

from harness.management import DEFAULT_RUN_MICROS
from support.scripted_backend import (
    FAILED,
    SEND,
    Wire,
    answers,
    drops,
    hangs,
    in_turn,
    pauses,
    responds,
    settled_charges,
    status,
    streams,
    task,
)
from support.tasks import COMPLETED, answer, reason, response_parts, state

FINDINGS = {"confidence": 0.92, "iocs": [{"type": "domain", "value": "evil.example"}]}
TRIAGED = responds(200, {"result": "High severity.", **FINDINGS, "thread_id": "theirs"})


def post_task(wire, **body):
    return wire.http.post(f"{wire.agent.endpoint_url}/task", json=body, headers=wire.headers)


def get_health(wire):
    return wire.http.get(f"{wire.agent.endpoint_url}/health", headers=wire.headers)


@pytest.mark.parametrize("path", ["", "/", "/task"])
def test_a_message_becomes_a_task_and_the_result_becomes_parts(front, backend, path):
    backend.on["/task"] = TRIAGED
    wire = front(dialect="task", url=backend.url + path, identity={"token": "sealed-token"})

    done = wire.send([{"text": "Triage it."}, {"data": {"alert_id": "ALT-1"}}], metadata={"priority": "high"})

    assert (state(done), response_parts(done)) == (COMPLETED, [{"text": "High severity."}, {"data": FINDINGS}])
    (request,) = backend.received("/task")
    assert request.json.pop("thread_id")
    assert request.json == {"task": "Triage it.", "context": {"alert_id": "ALT-1"}, "metadata": {"priority": "high"}}
    assert request.headers["Authorization"] == "Bearer sealed-token"


def test_a_context_keeps_its_thread(front, backend):
    backend.on["/task"] = TRIAGED
    wire = front(dialect="task")

    for context in ("one", "other", "one"):
        wire.send(contextId=context)

    one, other, one_again = (request.json["thread_id"] for request in backend.received("/task"))
    assert one == one_again != other


@pytest.mark.parametrize(
    ("script", "why", "tries", "failures", "inward"),
    [
        pytest.param(responds(400, {}), "REMOTE_REFUSED", 1, 0, 400, id="400"),
        pytest.param(responds(408, {}), "REMOTE_TIMEOUT", 1, 0, 408, id="408"),
        pytest.param(responds(500, {}, Retry_After=0), "REMOTE_ERROR", 3, 1, 500, id="500"),
        pytest.param(responds(503, {}, Retry_After=0), "REMOTE_ERROR", 3, 1, 500, id="503"),
        pytest.param(responds(429, {}), "REMOTE_REFUSED", 1, 0, 400, id="429"),
        pytest.param(responds(413, {}), "REMOTE_REFUSED", 1, 0, 400, id="413"),
        pytest.param(responds(200, b"<html>"), "REMOTE_ERROR", 1, 1, 500, id="html"),
        pytest.param(responds(200, {"answer": "Yes."}), "REMOTE_ERROR", 1, 1, 500, id="no result"),
        pytest.param(drops, "OUTCOME_UNKNOWN", 1, 1, 500, id="dropped"),
    ],
)
def test_each_failure_is_retried_counted_and_reported_as_it_should_be(
    front, backend, org, script, why, tries, failures, inward
):
    backend.on["/task"] = script
    wire = front(dialect="task")

    failed = wire.send()

    assert (state(failed), reason(failed), len(backend.received("/task"))) == (FAILED, why, tries)
    assert org.api.call("GET", f"/agents/{wire.agent.slug}")["health"]["consecutive_failures"] == failures
    assert settled_charges(org) == [DEFAULT_RUN_MICROS]
    assert post_task(wire, task="Again.").status_code == inward


def test_a_retry_that_succeeds_is_one_run(front, backend, org):
    backend.on["/task"] = in_turn(responds(500, {}), responds(503, {}, Retry_After=0), responds(200, {"result": "Ok."}))

    assert answer(front(dialect="task").send()) == "Ok."
    assert settled_charges(org) == [DEFAULT_RUN_MICROS]


def test_the_fields_of_a_data_part_stand_beside_the_result(echo_agent, org, http):
    reply = post_task(Wire(http, echo_agent), task="Triage it.", context=FINDINGS | {"result": "no"}, thread_id="inv-1")

    assert reply.json() == {"result": "Triage it.", "thread_id": "inv-1", **FINDINGS}
    assert settled_charges(org) == [DEFAULT_RUN_MICROS]


def test_the_next_task_of_a_thread_answers_its_question(front, backend):
    backend.on[SEND] = in_turn(pauses("Which quarter?"), answers("Up 4%."))
    wire = front()

    asked = post_task(wire, task="Revenue?").json()
    assert (asked["result"], asked["state"]) == ("Which quarter?", "input-required")
    done = post_task(wire, task="Q3", thread_id=asked["thread_id"]).json()

    assert done == {"result": "Up 4%.", "thread_id": asked["thread_id"]}
    assert "taskId" in backend.messages()[1]


def test_a_question_and_its_answer_can_each_be_retried(front, backend, org, http):
    backend.on[SEND] = in_turn(pauses("Which quarter?"), answers("Up 4%."))
    agent = front().agent

    for text, result in (("Revenue?", "Which quarter?"), ("Q3", "Up 4%.")):
        retrying = Wire(http, agent, **{"X-Request-Id": text})
        assert [post_task(retrying, task=text, thread_id="t").json().get("result") for _ in range(2)] == [result] * 2

    assert settled_charges(org) == [DEFAULT_RUN_MICROS] * 2


def test_a_question_and_its_answer_in_chat_can_each_be_retried(front, backend, org, http):
    backend.on[SEND] = in_turn(answers("Hello."), pauses("Which quarter?"), answers("Up 4%."))
    path = f"/agents/{front().agent.slug}/chat"
    conversation_id = org.api.call("POST", path, {"text": "Hi."})["conversation_id"]

    for text, expected in (("Revenue?", "input-required"), ("Q3", "completed")):
        body = {"text": text, "conversation_id": conversation_id}
        headers = {"Authorization": f"Bearer {org.api.token}", "X-Request-Id": text}
        replies = [http.post(org.api.url + path, json=body, headers=headers).json() for _ in range(2)]
        assert [reply.get("state") for reply in replies] == [expected] * 2

    assert settled_charges(org) == [DEFAULT_RUN_MICROS] * 3


def test_an_answer_that_is_data_alone_keeps_its_result(front, backend):
    backend.on[SEND] = answers([{"data": {"result": "42", "unit": "days"}}])

    assert post_task(front(), task="How long?", thread_id="t").json() == {
        "result": "42",
        "unit": "days",
        "thread_id": "t",
    }


@pytest.mark.parametrize(
    ("script", "code"),
    [(hangs, 408), (streams({"task": task()}, status("TASK_STATE_REJECTED")), 400)],
    ids=["timed out", "rejected"],
)
def test_a_run_that_does_not_complete_has_the_dialects_status(front, backend, script, code):
    backend.on[SEND] = script

    assert post_task(front(a2a={"run_timeout": "1s"}), task="Think.").status_code == code


def test_bad_input_is_400_and_free(echo_agent, org, http):
    for body in ({}, {"task": " "}, {"task": 7}, {"task": "Hi.", "context": []}, {"task": "Hi.", "thread_id": "\0"}):
        assert post_task(Wire(http, echo_agent), **body).status_code == 400, body
    assert settled_charges(org) == []


def test_both_routes_need_a_granted_key(echo_agent, org, http):
    ungranted = org.api.call("POST", "/keys", {"name": "Ungranted"})["key"]

    for key, code in ((echo_agent.key, 200), ("ptk_unknown", 401), (ungranted, 404)):
        wire = Wire(http, replace(echo_agent, key=key))
        assert (post_task(wire, task="Hi.").status_code, get_health(wire).status_code) == (code, code)


def test_limits_and_request_ids_apply(org, http):
    agent = org.expose("Echo", {"kind": "echo"}, rate_limit=2)
    retrying = Wire(http, agent, **{"X-Request-Id": "once"})

    assert post_task(retrying, task="Hi.").json() == post_task(retrying, task="Hi.").json()
    assert settled_charges(org) == [DEFAULT_RUN_MICROS]

    *_, refused = (post_task(Wire(http, agent), task="More.") for _ in range(5))
    assert refused.status_code == 429
    assert int(refused.headers["Retry-After"]) >= 1


def test_the_card_carries_the_agents_tags(echo_agent, org, http):
    org.api.call("PATCH", f"/agents/{echo_agent.slug}", {"tags": ["security", "triage"]})

    card = http.get(f"{echo_agent.endpoint_url}/.well-known/agent.json").json()

    assert (card["name"], card["url"], card["tags"]) == ("Echo", echo_agent.endpoint_url, ["security", "triage"])
