"""What a remote agent says reaches the caller, under Portico's ids, and its pauses are put to the caller."""

import json
import os
import subprocess
from dataclasses import replace

import pytest

from harness.management import DEFAULT_RUN_MICROS
from harness.postgres import execute
from support.callers import message
from support.door import Door
from support.scripted_backend import (
    CONTEXT_ID,
    FAILED,
    HITL,
    SEND,
    TASK_ID,
    Wire,
    agent_message,
    answers,
    chunk,
    hitl,
    in_turn,
    pauses,
    responds,
    said,
    settled_charges,
    status,
    streams,
    task,
    task_0_3,
)
from support.tasks import (
    CANCELED,
    COMPLETED,
    INPUT_REQUIRED,
    WORKING,
    Stream,
    answer,
    reason,
    response_parts,
    state,
    text_of,
    token_counts,
)

PARTS = [
    {"text": "The chart:"},
    {"data": {"rows": [1, 2.5, None]}, "metadata": {"schema": "table"}},
    {"raw": "AAEC/w==", "mediaType": "image/png", "filename": "chart.png"},
    {"url": "https://files.example/report.pdf", "mediaType": "application/pdf", "filename": "report.pdf"},
]
APPROVAL = {"type": "tool_approval_request", "tools": [{"id": "t1", "call_id": "c1", "name": "wipe", "args": {}}]}
APPROVED = {"type": "tool_approval_response", "approvals": [{"id": "t1", "approved": True}]}
QUESTION = {
    "type": "ask_user_request",
    "id": "q1",
    "questions": [{"question": "Which region?", "choices": ["EU", "US"], "multiple": False}],
}
ANSWERED = {"type": "ask_user_response", "id": "q1", "answers": [{"answer": ["EU"]}]}


def with_hitl(wire):
    return Wire(wire.http, wire.agent, **{"A2A-Extensions": HITL})


def test_a_single_message_is_given_as_a_message_and_recorded_as_a_task(front, backend, org):
    backend.on[SEND] = streams({"message": agent_message("Hi.", contextId=CONTEXT_ID)})
    wire = front()

    reply = wire.call("SendMessage", message=message("Hello."))["message"]
    old_reply = wire.call(
        "message/send", message={"messageId": "old", "role": "user", "parts": [{"kind": "text", "text": "Hello."}]}
    )

    assert (reply["role"], reply["parts"]) == ("ROLE_AGENT", [{"text": "Hi."}])
    assert (old_reply["kind"], old_reply["parts"]) == ("message", [{"kind": "text", "text": "Hi."}])
    (recorded,) = wire.call("ListTasks", contextId=reply["contextId"], includeArtifacts=True)["tasks"]
    assert (state(recorded), answer(recorded)) == (COMPLETED, "Hi.")
    assert settled_charges(org) == [DEFAULT_RUN_MICROS] * 2
    assert Stream(wire.stream()).read_to_end().text == "Hi."


@pytest.mark.parametrize("then", ["hang", "drop"])
def test_a_whole_message_is_the_answer_even_if_its_stream_does_not_close_well(front, backend, then):
    backend.on[SEND] = streams({"message": agent_message("Hello there.")}, then=then)

    assert front().call("SendMessage", message=message("Hi."))["message"]["parts"] == [{"text": "Hello there."}]


def test_every_kind_of_part_passes_both_ways(front, backend):
    backend.on[SEND] = answers(PARTS)

    done = front().send(PARTS, metadata={"ticket": "T-1", "portico/note": "ours"})

    (sent,) = backend.messages()
    assert (sent["parts"], sent["metadata"]) == (PARTS, {"ticket": "T-1"})
    assert response_parts(done) == PARTS


def test_the_requests_own_metadata_is_forwarded_in_each_turn(front, backend):
    backend.on[SEND] = in_turn(pauses("Which?"), answers("Done."))
    wire = front()

    paused = wire.call("SendMessage", message=message("Hi."), metadata={"locale": "fr", "portico/note": "ours"})["task"]
    wire.call("SendMessage", message=message("Q3", taskId=paused["id"]), metadata={"locale": "de"})

    assert [sent.json["params"]["metadata"] for sent in backend.received(SEND)] == [{"locale": "fr"}, {"locale": "de"}]


def test_reported_tokens_are_kept_and_not_charged_for(front, backend, org, portico):
    price = {"input_micros_per_mtok": 1_000_000, "output_micros_per_mtok": 1_000_000}
    portico.platform.call(
        "PUT", "/prices", {"run_micros": DEFAULT_RUN_MICROS, "tool_call_micros": 0, "default_model": price}
    )
    usage = {"usage": {"prompt_tokens": 120, "completion_tokens": 45}}
    backend.on[SEND] = streams({"task": task(COMPLETED, "Done.", metadata=usage)})

    assert token_counts(front().send()) == (120, 45)
    assert (settled_charges(org), org.usage()[0]["input_tokens"]) == ([DEFAULT_RUN_MICROS], 120)


@pytest.mark.parametrize("events", [[{"task": task()}, status(COMPLETED)], [{"message": agent_message("")}]])
def test_a_task_that_completes_with_nothing_says_so_at_every_door(front, backend, org, events):
    backend.on[SEND] = streams(*events)
    wire = front()

    done = wire.send()
    simple = wire.http.post(f"{wire.agent.endpoint_url}/task", json={"task": "Hi."}, headers=wire.headers).json()
    chat = org.api.call("POST", f"/agents/{wire.agent.slug}/chat", {"text": "Hi."})

    assert (state(done), reason(done)) == (COMPLETED, "EMPTY_ANSWER")
    assert said(done) == simple["message"] == chat["message"]


def test_a_stream_may_be_longer_than_the_limit_of_its_answer(front, backend):
    text = "word " * 200_000
    backend.on[SEND] = streams(
        {"task": task()}, *(status(WORKING, text + "x" * n) for n in range(35)), status(COMPLETED)
    )

    done = front().send()

    assert answer(done) == text + "x" * 34
    assert len(json.dumps(done)) < len(text) + 2000


def test_every_door_gives_an_answer_that_came_in_pieces_as_the_same_text(front, backend, org, http, portico):
    pieces = [chunk([{"text": text, "metadata": {"n": n}}], append=n > 0) for n, text in enumerate(["Hel", "lo"])]
    backend.on[SEND] = streams({"task": task()}, status(WORKING, "Looking..."), *pieces, status(COMPLETED, "Hello"))
    wire = front()
    org.api.call("PUT", "/coordination", {"default_agent": wire.agent.slug, "roles": {}})
    door = Door(http, portico, org, [wire.agent.slug])
    command = [os.environ["PORTICO_BIN"], "call", wire.agent.endpoint_url, "Hi."]

    texts = [
        answer(wire.send()),
        http.post(f"{wire.agent.endpoint_url}/task", json={"task": "Hi."}, headers=wire.headers).json()["result"],
        org.api.call("POST", f"/agents/{wire.agent.slug}/chat", {"text": "Hi."})["text"],
        door.prompt(door.new_session(), "Hi.")["text"],
        subprocess.check_output(command, env={"PORTICO_KEY": wire.agent.key}, text=True).removesuffix("\n"),
    ]

    assert texts == ["Hello"] * 5


def test_further_artifacts_stand_beside_the_answer(front, backend):
    notes, reply = chunk("Notes.", artifactId="notes", name="notes"), chunk("Yes.", name="response")
    backend.on[SEND] = streams({"task": task()}, notes, reply, status(COMPLETED))

    artifacts = front().send()["artifacts"]

    assert {each["name"]: each["parts"] for each in artifacts} == {
        "response": [{"text": "Yes."}],
        "notes": [{"text": "Notes."}],
    }


@pytest.mark.parametrize("key", ["adk_type", "kagent_type", "kagent.dev/a2a/part-type"])
def test_tool_calls_are_relayed_with_one_marker_unless_hidden(front, backend, key):
    call = {"id": "c1", "name": "lookup", "args": {"q": "Q3"}}
    step = status(WORKING, [{"data": call, "metadata": {key: "function_call"}}])
    backend.on[SEND] = streams({"task": task()}, step, chunk("Done."), status(COMPLETED))

    shown, hidden = front().send(), front(a2a={"show_tool_calls": False}).send()

    assert [{"data": call, "metadata": {"adk_type": "function_call"}}] in [each["parts"] for each in shown["history"]]
    assert answer(hidden) == "Done."
    assert "lookup" not in json.dumps(hidden)


@pytest.mark.parametrize(("request_", "response"), [(APPROVAL, APPROVED), (QUESTION, ANSWERED)])
def test_a_structured_pause_is_put_to_the_caller_and_answered_upstream(front, backend, request_, response):
    backend.offer_hitl()
    backend.on[SEND] = in_turn(pauses("Well?", **hitl(request_)), answers("Done."))
    wire = with_hitl(front())

    paused = wire.send()
    assert (state(paused), paused["status"]["message"]["metadata"][HITL]) == (INPUT_REQUIRED, request_)
    done = wire.send("Go on.", taskId=paused["id"], **hitl(response))

    assert (state(done), answer(done)) == (COMPLETED, "Done.")
    reply = backend.messages()[1]
    assert (reply["taskId"], reply["contextId"]) == (TASK_ID, CONTEXT_ID)
    assert (reply["extensions"], reply["metadata"][HITL]) == ([HITL], response)
    assert [sent.headers["A2A-Extensions"] for sent in backend.received(SEND)] == [HITL, HITL]


@pytest.mark.parametrize(
    "fields", [hitl({**APPROVED, "approvals": [{"id": "other", "approved": True}]}), {}], ids=["wrong id", "words"]
)
def test_an_answer_that_does_not_fit_an_approval_is_not_forwarded(front, backend, fields):
    backend.offer_hitl()
    backend.on[SEND] = in_turn(pauses("Well?", **hitl(APPROVAL)), answers("Done."))
    wire = with_hitl(front())
    paused = wire.send()

    refused = wire.post("SendMessage", message=message("Yes.", taskId=paused["id"], **fields))

    assert refused.json().get("error", {}).get("code") == -32602
    assert state(wire.get(paused["id"])) == INPUT_REQUIRED
    assert len(backend.messages()) == 1


def test_a_caller_without_the_extension_answers_a_structured_question_in_words(front, backend):
    backend.offer_hitl()
    backend.on[SEND] = in_turn(pauses("Well?", **hitl(QUESTION)), answers("Done."))
    wire = front()

    paused = wire.send()
    assert "Which region?" in said(paused)
    assert HITL not in json.dumps(paused)
    wire.send("EU", taskId=paused["id"])

    assert backend.messages()[1]["metadata"][HITL] == ANSWERED


def test_the_extension_is_neither_asked_for_nor_read_unless_the_card_lists_it(front, backend):
    backend.on[SEND] = pauses("May I?", **hitl(APPROVAL))

    paused = with_hitl(front()).send()

    assert (state(paused), said(paused)) == (INPUT_REQUIRED, "May I?")
    assert HITL not in json.dumps(paused["status"])
    assert "A2A-Extensions" not in backend.wait_for(SEND).headers


@pytest.mark.parametrize(
    ("script", "switches", "takes_hitl", "why"),
    [
        (pauses("Which?"), {"questions": False}, True, "questions off"),
        (pauses("Which?", **hitl(QUESTION)), {"questions": False}, True, "questions off"),
        (pauses("May I?", **hitl(APPROVAL)), {"caller_approvals": False}, True, "approvals off"),
        (pauses("Log in.", "TASK_STATE_AUTH_REQUIRED"), {}, True, "authentication"),
    ],
)
def test_a_pause_that_cannot_be_used_cancels_both_tasks(front, backend, script, switches, takes_hitl, why):
    backend.offer_hitl()
    backend.on[SEND] = script
    wire = front(**switches)

    ended = (with_hitl(wire) if takes_hitl else wire).send()

    assert (state(ended), reason(ended)) == (CANCELED, "UNUSABLE_PAUSE")
    assert why in said(ended)
    assert backend.wait_for("CancelTask").json["params"] == {"id": TASK_ID}


def test_cancelling_a_paused_task_goes_upstream(front, backend):
    backend.on[SEND] = pauses("Which?")
    wire = front()

    wire.call("CancelTask", id=wire.send()["id"])

    assert backend.wait_for("CancelTask").json["params"] == {"id": TASK_ID}


@pytest.mark.parametrize("ending", [FAILED, "TASK_STATE_REJECTED", CANCELED])
def test_the_agents_own_ending_is_kept_with_its_words(front, backend, ending):
    backend.on[SEND] = streams({"task": task()}, status(ending, "No data for Q5."))

    ended = front().send()

    assert (state(ended), reason(ended)) == (ending, "REMOTE_ENDED")
    assert "No data for Q5." in said(ended)


@pytest.mark.parametrize("then", [[], [status(COMPLETED)]], ids=["the stream closes", "the task completes"])
def test_a_message_is_the_answer_of_a_task_that_has_no_other(front, backend, then):
    backend.on[SEND] = streams({"task": task()}, {"message": agent_message("Hi.")}, *then)

    done = front().send()

    assert (state(done), answer(done)) == (COMPLETED, "Hi.")


def test_a_message_among_a_tasks_events_does_not_end_it(front, backend):
    backend.on[SEND] = streams(
        {"task": task()}, {"message": agent_message("Looking.")}, chunk("Yes."), status(COMPLETED)
    )

    done = front().send()

    assert (state(done), answer(done)) == (COMPLETED, "Yes.")
    assert [{"text": "Looking."}] in [each["parts"] for each in done["history"]]


def test_chunks_of_typed_text_join_into_one_part(front, backend):
    start, rest = ([{"text": text, "mediaType": "text/markdown"}] for text in ("Hel", "lo"))
    backend.on[SEND] = streams({"task": task()}, chunk(start), chunk(rest, append=True), status(COMPLETED))

    assert response_parts(front().send()) == [{"text": "Hello", "mediaType": "text/markdown"}]


def test_twenty_thousand_artifacts_are_all_kept(front, backend):
    artifacts = [
        {"artifactId": str(number), "name": str(number), "parts": [{"text": str(number)}]} for number in range(20_000)
    ]
    backend.on[SEND] = streams({"task": task(COMPLETED, artifacts=artifacts)})

    kept = front().send()["artifacts"]

    assert {text_of(each["parts"]) for each in kept} == {str(number) for number in range(20_000)}


@pytest.mark.parametrize(
    ("draft", "later", "expected"),
    [
        ("draft", [], {"response": "Draft."}),
        ("draft", [chunk(" More.", append=True)], {"response": "Draft. More."}),
        ("draft", [chunk("Rewritten.")], {"response": "Rewritten."}),
        ("draft", [chunk("Final.", artifactId="final")], {"response": "Final.", "draft": "Draft."}),
        ("draft", [status(COMPLETED, "Sent.")], {"response": "Sent.", "draft": "Draft."}),
        ("draft", [{"message": agent_message("Sending.")}], {"response": "Draft."}),
        ("response", [chunk("Log.", artifactId="log", name="log")], {"response": "Draft.", "log": "Log."}),
        ("draft", [chunk(" More.", artifactId="notes", append=True)], {"response": "Draft.", "notes": "Notes. More."}),
    ],
    ids=["nothing", "appended", "replaced", "another", "words", "progress", "beside it", "appended beside it"],
)
def test_what_was_made_before_a_pause_is_kept(front, backend, draft, later, expected):
    made = [chunk("Draft.", name=draft), chunk("Notes.", artifactId="notes", name="notes")]
    as_paused = task(INPUT_REQUIRED, artifacts=[each["artifactUpdate"]["artifact"] for each in made])
    backend.on[SEND] = in_turn(
        streams({"task": task()}, *made, status(INPUT_REQUIRED, "Send it?")),
        streams({"task": as_paused}, *later, status(COMPLETED)),
    )
    wire = front()

    done = wire.send("Yes.", taskId=wire.send()["id"])

    assert state(done) == COMPLETED
    assert {each["name"]: text_of(each["parts"]) for each in done["artifacts"]} == {"notes": "Notes."} | expected


def test_a_masked_artifact_that_has_not_changed_is_no_answer_to_a_third_turn(front, backend):
    draft, asking = f"See {backend.url} now.", status(INPUT_REQUIRED, "More?")
    backend.on[SEND] = in_turn(
        streams({"task": task()}, chunk(draft, name="draft"), asking),
        streams({"task": task(INPUT_REQUIRED, draft)}, chunk(" More.", append=True), asking),
        streams({"task": task(INPUT_REQUIRED, f"{draft} More.")}, status(COMPLETED, "Sent.")),
    )
    wire = front()

    task_id = wire.send()["id"]
    wire.send("Yes.", taskId=task_id)
    done = wire.send("No.", taskId=task_id)

    made = {each["name"]: text_of(each["parts"]) for each in done["artifacts"]}
    assert made == {"response": "Sent.", "draft": "See [redacted] now. More."}


def test_a_pause_as_release_0_1_0_stored_it_can_be_answered(front, backend, portico):
    backend.on[SEND] = in_turn(pauses("Which?"), answers("Done."))
    wire = front()
    task_id = wire.send()["id"]
    place = {"task_id": TASK_ID, "context_id": CONTEXT_ID, "over": False, "request": None}
    place |= {"pause_digest": task_id, "earlier_artifacts": [task_id, task_id]}
    store = "UPDATE open_task SET checkpoint = :'place' WHERE id = :'id'"
    execute(portico.database_url, store, place=json.dumps(place), id=task_id)

    assert answer(wire.send("Q3", taskId=task_id)) == "Done."
    assert backend.messages()[1]["taskId"] == TASK_ID


def test_a_0_3_agents_approval_is_put_to_the_caller_and_answered(front, backend):
    backend.offer_hitl()
    backend.speak_0_3()
    asking = {"kind": "message", "messageId": "m", "role": "agent", "parts": [], **hitl(APPROVAL)}
    paused = task_0_3("working") | {"status": {"state": "input-required", "message": asking}}
    backend.on["message/stream"] = in_turn(streams(paused), streams(task_0_3("completed", "Done.")))
    wire = with_hitl(front())

    done = wire.send("Go on.", taskId=wire.send()["id"], **hitl(APPROVED))

    assert (state(done), answer(done)) == (COMPLETED, "Done.")
    reply = backend.received("message/stream")[1]
    assert (reply.headers["X-A2A-Extensions"], reply.json["params"]["message"]["metadata"][HITL]) == (HITL, APPROVED)


@pytest.mark.parametrize("kind", ["approval", "question"])
def test_an_id_that_holds_the_remote_tasks_is_hidden_and_given_back(front, backend, kind):
    def with_id(id_):
        if kind == "question":
            return QUESTION | {"id": id_}, ANSWERED | {"id": id_}
        tool = APPROVAL["tools"][0] | {"id": id_}
        return APPROVAL | {"tools": [tool]}, APPROVED | {"approvals": [{"id": id_, "approved": True}]}

    request_, response = with_id(f"{TASK_ID}:1")
    backend.offer_hitl()
    backend.on[SEND] = in_turn(pauses("Well?", **hitl(request_)), answers("Done."))
    wire = with_hitl(front())

    paused = wire.send()
    shown = paused["status"]["message"]["metadata"][HITL]
    wire.send("Go on.", taskId=paused["id"], **hitl(with_id(shown.get("tools", [shown])[0]["id"])[1]))

    assert TASK_ID not in json.dumps(paused)
    assert backend.messages()[1]["metadata"][HITL] == response


def test_both_kinds_of_agent_share_kept_connections(front, backend):
    ports = {SEND: set(), "/task": set()}
    event = b"data: %b\n\n" % json.dumps({"result": {"task": task(COMPLETED, "Done.")}}).encode()

    def answers_and_listens_on(body, content_type):
        def script(request):
            ports[request.name].add(request.client_address[1])
            responds(200, body, Connection="keep-alive", **{"Content-Type": content_type})(request)
            request.handle_one_request()

        return script

    backend.on[SEND] = answers_and_listens_on(event, "text/event-stream")
    backend.on["/task"] = answers_and_listens_on({"result": "Done."}, "application/json")
    wires = [front(), front(dialect="task")] * 4

    assert [answer(wire.send()) for wire in wires] == ["Done."] * 8
    assert all(len(used) < 4 for used in ports.values())
    assert ports[SEND] & ports["/task"]


def test_two_callers_with_one_context_id_get_a_remote_context_each(front, backend, org, http):
    backend.on[SEND] = streams({"message": agent_message("Hi.")})
    first = front()
    key = org.api.call("POST", "/keys", {"name": "Second", "agents": [first.agent.slug]})["key"]
    second = Wire(http, replace(first.agent, key=key))

    for wire in (first, second, first):
        assert wire.call("SendMessage", message=message("Hi.", contextId="ours"))["message"]["contextId"] == "ours"

    one, other, one_again = (sent["contextId"] for sent in backend.messages())
    assert one == one_again != other
    assert "ours" not in (one, other)


def test_a_context_id_that_the_agent_chooses_is_used_from_then_on(front, backend):
    wire = front()

    wire.send(contextId=wire.send()["contextId"])

    assert backend.messages()[1]["contextId"] == CONTEXT_ID
    assert "taskId" not in backend.messages()[1]
