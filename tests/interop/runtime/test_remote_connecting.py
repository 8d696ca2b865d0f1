"""Finding how to call a remote agent: its card, endpoint, binding and version. And the connection test."""

import pytest

from harness.processes import wait_until
from support.remote_agents import running_remote_agent
from support.scripted_backend import (
    CARD_PATH,
    FAILED,
    NO_SUCH_TASK,
    PROBE,
    SEND,
    TASK_ID,
    Wire,
    answers,
    drops,
    errs,
    in_turn,
    pauses,
    responds,
    returns,
    running_backend,
    said,
    status,
    streams,
    task,
    task_0_3,
)
from support.tasks import CANCELED, COMPLETED, INPUT_REQUIRED, WORKING, answer, reason, state

NO_SUCH_METHOD = errs(-32601, "Method not found")
TASK_NOT_FOUND = errs(-32001, "Task not found")


def connection_test(org, agent):
    return org.api.call("POST", f"/agents/{agent.slug}/connection-test")


def only(test, script, otherwise):
    return lambda request: (script if test(request) else otherwise)(request)


def knows_only(method):
    return only(lambda request: request.json["method"] == method, TASK_NOT_FOUND, NO_SUCH_METHOD)


def at(path, script):
    return only(lambda request: request.path == path, script, responds(404, {}))


@pytest.mark.parametrize(
    ("sdk", "options", "spoken"),
    [
        ("python", ["rest"], "1.0 over HTTP+JSON"),
        ("python", ["unstreamed"], "1.0 over JSON-RPC"),
        ("python", ["rest", "unstreamed"], "1.0 over HTTP+JSON"),
        ("python-0.3", ["rest"], "0.3 over HTTP+JSON"),
        ("python-0.3", ["unstreamed"], "0.3 over JSON-RPC"),
    ],
    ids=str,
)
def test_an_sdks_agent_answers_pauses_and_is_cancelled_in_each_manner(org, http, sdk, options, spoken):
    with running_remote_agent(sdk, *options) as url:
        wire = Wire(http, org.expose("Fronted", {"kind": "remote", "url": url}, rate_limit=0))
        assert f"It speaks A2A {spoken}." in connection_test(org, wire.agent)["detail"]

        assert answer(wire.send("Café")) == "Heard: Café"
        paused = wire.send("ask")
        assert (state(paused), said(paused)) == (INPUT_REQUIRED, "Which quarter?")
        assert answer(wire.send("Q3", taskId=paused["id"])) == "Answer: Q3"

        waiting = wire.start("wait")
        wait_until(lambda: wire.get(waiting["id"]).get("artifacts"), "the agent to start")
        assert state(wire.call("CancelTask", id=waiting["id"])) == CANCELED
        wait_until(lambda: "cancel" in answer(wire.send("recall", contextId=waiting["contextId"])), "the cancel")


def test_files_and_data_cross_http_json_in_0_3(front, backend):
    backend.card = {"name": "Old", "url": backend.url, "preferredTransport": "HTTP+JSON"}
    backend.on[f"/v1/tasks/{NO_SUCH_TASK}"] = responds(404, {"message": "Task not found"})
    backend.on["/v1/message:send"] = lambda request: responds(
        200, {"message": {"role": "ROLE_AGENT", "content": request.json["message"]["content"]}}
    )(request)
    parts = [{"data": {"content": 1}}, {"raw": "AAEC", "filename": "a.bin"}, {"url": "https://cdn.example/a"}]

    reply = front().call("SendMessage", message={"messageId": "m", "role": "ROLE_USER", "parts": parts})

    assert reply["message"]["parts"] == parts
    assert backend.wait_for("/v1/message:send").json["message"]["content"] == [
        {"data": {"data": {"content": 1}}},
        {"file": {"fileWithBytes": "AAEC", "name": "a.bin"}},
        {"file": {"fileWithUri": "https://cdn.example/a"}},
    ]


def test_an_agent_that_does_not_stream_is_sent_one_message_and_polled_through_failures(front, backend):
    backend.card["capabilities"] = {}
    backend.on["SendMessage"] = returns({"task": task()})
    backend.on["GetTask"] = in_turn(returns(task(text="one ")), drops, returns(task(COMPLETED, "one two")))

    done = front().send()

    assert (state(done), answer(done)) == (COMPLETED, "one two")
    assert [sent.json["params"]["configuration"] for sent in backend.received("SendMessage")] == [
        {"returnImmediately": True}
    ]
    assert {each.name for each in backend.requests} == {CARD_PATH, PROBE, "SendMessage", "GetTask"}


def test_a_polled_agent_can_answer_in_its_final_status(front, backend):
    def saying(state, words):
        return task(status=status(state, words)["statusUpdate"]["status"])

    backend.card["capabilities"] = {}
    backend.on["SendMessage"] = returns({"task": saying(WORKING, "Queued")})
    steps = [saying(WORKING, "Searching"), saying(WORKING, "Writing"), saying(COMPLETED, "It is 42.")]
    backend.on["GetTask"] = in_turn(*map(returns, steps))

    done = front().send()

    assert (state(done), answer(done)) == (COMPLETED, "It is 42.")


def test_an_agent_that_can_neither_stream_nor_be_polled_gets_a_blocking_send(front, backend):
    backend.card["capabilities"] = {"streaming": False}
    backend.on |= {PROBE: NO_SUCH_METHOD, "SendMessage": returns({"task": task(COMPLETED, "Done.")})}

    assert answer(front().send()) == "Done."
    assert backend.wait_for("SendMessage").json["params"]["configuration"] == {"returnImmediately": False}


def test_a_send_that_is_lost_is_not_repeated_for_an_agent_that_does_not_stream(front, backend):
    backend.card["capabilities"] = {}
    backend.on["SendMessage"] = drops

    assert reason(front().send()) == "OUTCOME_UNKNOWN"
    assert len(backend.received("SendMessage")) == 1


@pytest.mark.parametrize(
    ("card_at", "path", "card_url"),
    [
        ("/.well-known/agent.json", "", None),
        ("/a2a/.well-known/agent.json", "/a2a", None),
        ("/.well-known/agent.json", "/a2a", None),
        ("/cards/v1?full=1", "/a2a", "/cards/v1?full=1"),
        ("/cards/v1", "/a2a", "{origin}/cards/v1"),
    ],
)
def test_the_card_is_found(front, backend, card_at, path, card_url):
    backend.on[card_at] = backend.on.pop(CARD_PATH)

    wire = front(url=backend.url + path, card_url=card_url and card_url.format(origin=backend.url))

    assert answer(wire.send()) == "Done."


@pytest.mark.parametrize("path", ["", "/agents/greeter", CARD_PATH])
@pytest.mark.parametrize("probed", [TASK_NOT_FOUND, responds(400, {"detail": "Not a send"})], ids=["GetTask", "none"])
def test_the_cards_endpoint_is_used_when_the_url_does_not_answer(front, backend, org, path, probed):
    backend.on |= {PROBE: at("/elsewhere", probed), SEND: at("/elsewhere", answers("Done."))}
    wire = front(url=backend.url + path)

    assert answer(wire.send()) == "Done."
    assert len(backend.received(SEND)) == 1
    assert "the endpoint that its card names" in connection_test(org, wire.agent)["detail"]


@pytest.mark.parametrize(
    ("at_the_url", "called"),
    [(NO_SUCH_METHOD, "/"), (responds(400, b"Bad request"), "/elsewhere")],
    ids=["an agent", "a website"],
)
def test_the_url_is_kept_only_if_what_answers_there_is_an_agent(front, backend, at_the_url, called):
    backend.on[PROBE] = only(lambda request: request.path == "/elsewhere", TASK_NOT_FOUND, at_the_url)

    front().send()

    assert [sent.path for sent in backend.received(SEND)] == [called]


def test_a_url_that_fails_for_a_while_is_not_traded_for_the_hosts_other_agent(front, backend):
    backend.on[PROBE] = only(lambda request: request.path == "/elsewhere", TASK_NOT_FOUND, responds(503, {}))

    front(url=f"{backend.url}/agents/second").send()

    assert [sent.path for sent in backend.received(SEND)] == ["/agents/second"]


def test_an_endpoint_on_another_origin_is_never_called(front, backend, org):
    with running_backend() as elsewhere:
        backend.card["supportedInterfaces"][0]["url"] = elsewhere.url
        backend.on |= {PROBE: responds(404, {}), SEND: responds(404, {})}
        wire = front(identity={"token": "sealed-token"})

        assert state(wire.send()) == FAILED
        assert "same origin" in connection_test(org, wire.agent)["detail"]
        assert elsewhere.requests == []


@pytest.mark.parametrize(("stated", "real"), [("0.3", "1.0"), ("1.0", "0.3"), ("", "1.0"), ("", "0.3")])
def test_a_misstated_version_is_found_out_before_the_message_is_sent(front, backend, stated, real):
    get, send = {"1.0": ("GetTask", SEND), "0.3": ("tasks/get", "message/stream")}[real]
    backend.card["supportedInterfaces"][0]["protocolVersion"] = stated
    backend.on |= {PROBE: knows_only(get), "message/stream": streams(task_0_3("completed", "Done."))}

    assert answer(front().send()) == "Done."
    assert [each.name for each in backend.requests if each.name not in (CARD_PATH, PROBE)] == [send]


def test_protocol_version_decides_for_an_agent_that_gives_no_sign(front, backend):
    backend.on |= {PROBE: NO_SUCH_METHOD, "message/stream": streams(task_0_3("completed", "In 0.3."))}

    assert answer(front(protocol_version="0.3").send()) == "In 0.3."


def test_the_session_header_is_one_for_each_conversation_and_goes_with_a_cancel(front, backend):
    wire = front(session_header="X-Session")
    for context in "aab":
        wire.send(contextId=context)
    backend.on[SEND] = pauses("Which?")
    wire.call("CancelTask", id=wire.send(contextId="b")["id"])

    first, second, third, _ = (sent.headers["X-Session"] for sent in backend.received(SEND))
    assert first == second != third == backend.wait_for("CancelTask").headers["X-Session"]
    assert len(first) >= 33


@pytest.mark.parametrize(
    ("scripts", "fields", "why"),
    [
        ({PROBE: responds(401, {})}, {}, "credentials"),
        ({PROBE: errs(-32000, "Unauthorized")}, {}, "credentials"),
        ({CARD_PATH: responds(403, {})}, {}, "credentials"),
        ({PROBE: responds(404, {})}, {}, "nothing speaks A2A"),
        ({PROBE: responds(200, b"<html>Welcome</html>")}, {}, "nothing speaks A2A"),
        ({PROBE: responds(500, {})}, {}, "HTTP 500"),
        ({PROBE: errs(-32009, "Version not supported")}, {}, "refuses A2A"),
        ({PROBE: knows_only("GetTask")}, {"protocol_version": "0.3"}, "speaks A2A 1.0"),
        ({"/task": responds(401, {})}, {"dialect": "task"}, "credentials"),
        ({}, {"dialect": "task"}, "no task route"),
    ],
)
def test_the_connection_test_fails_for_what_would_fail_a_call(front, backend, org, scripts, fields, why):
    agent = front(**fields).agent
    backend.on |= scripts

    tested = connection_test(org, agent)

    assert (tested["ok"], why in tested["detail"]) == (False, True), tested
    assert not any(b"message" in each.body or b'"task"' in each.body for each in backend.requests)


@pytest.mark.parametrize(
    ("scripts", "fields"),
    [
        ({}, {}),
        ({PROBE: NO_SUCH_METHOD}, {}),
        ({PROBE: NO_SUCH_METHOD}, {"protocol_version": "0.3"}),
        ({PROBE: responds(400, {})}, {}),
        ({PROBE: responds(404, {}), "/": responds(400, {})}, {}),
        ({"/task": responds(422, {})}, {"dialect": "task"}),
    ],
)
def test_the_connection_test_passes_an_agent_that_takes_calls(front, backend, org, scripts, fields):
    backend.on |= scripts

    tested = connection_test(org, front(**fields).agent)

    assert tested["ok"], tested
    assert backend.received(SEND) == []


@pytest.mark.parametrize("script", [streams({"task": task()}, then="hang"), pauses("Which?")], ids=["busy", "paused"])
@pytest.mark.parametrize("kind", ["remote", "echo"])
def test_a_cancel_goes_to_the_backend_that_has_the_task_after_an_edit(front, backend, org, script, kind):
    backend.on |= {SEND: script, "ListTasks": lambda request: returns({"tasks": [task(history=sent)]})(request)}
    wire = front(identity={"token": "the-old-token"})
    task_id = wire.start()["id"]
    sent = [backend.wait_for(SEND).json["params"]["message"]]
    with running_backend() as elsewhere:
        runtime = elsewhere.runtime(identity={"token": "the-new-token"}) if kind == "remote" else {"kind": "echo"}
        org.api.call("PATCH", f"/agents/{wire.agent.slug}", {"runtime": runtime})

        wire.call("CancelTask", id=task_id)

        assert backend.wait_for("CancelTask").json["params"] == {"id": TASK_ID}
        assert {each.headers["Authorization"] for each in backend.requests} == {"Bearer the-old-token"}
        assert {(each.name, each.headers["Authorization"]) for each in elsewhere.requests} <= {
            (name, "Bearer the-new-token") for name in (CARD_PATH, PROBE)
        }


def test_a_cancel_uses_the_new_token_of_an_agent_that_has_not_moved(front, backend, org):
    backend.on[SEND] = pauses("Which?")
    wire = front(identity={"token": "the-old-token"})
    task_id = wire.send()["id"]
    org.api.call("PATCH", f"/agents/{wire.agent.slug}", {"runtime": backend.runtime(identity={"token": "rotated"})})

    wire.call("CancelTask", id=task_id)

    assert backend.wait_for("CancelTask").headers["Authorization"] == "Bearer rotated"
