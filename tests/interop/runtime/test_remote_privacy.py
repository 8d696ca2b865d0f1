"""A remote agent's address, ids and credentials stay out of what its caller sees."""

import json

import pytest

from support.scripted_backend import (
    CONTEXT_ID,
    FAILED,
    SEND,
    TASK_ID,
    answers,
    chunk,
    errs,
    responds,
    said,
    status,
    streams,
    task,
)
from support.tasks import COMPLETED, WORKING, Stream, answer, state, text_of

TOKEN = "tok-3f9a1c77e2b04d58"
WORDS = f"Quokka refuses {TOKEN}"


@pytest.mark.parametrize("place", ["text", "data", "metadata", "filename", "name", "failure"])
def test_nothing_shows_where_the_agent_is(front, backend, http, place):
    telling = f"{backend.url}/private/rpc {TASK_ID} {CONTEXT_ID} {TOKEN}"
    events = {
        "text": [chunk(telling)],
        "data": [chunk([{"data": {"from": telling}}])],
        "metadata": [chunk([{"text": "Hi.", "metadata": {"from": telling}}], metadata={"from": telling})],
        "filename": [chunk([{"raw": "AAEC", "filename": f"{TASK_ID}.png"}])],
        "name": [chunk("Hi."), chunk("More.", artifactId=TASK_ID, name=telling, description=telling)],
        "failure": [status(FAILED, telling)],
    }[place]
    backend.on[SEND] = streams({"task": task(metadata={"from": telling})}, *events, status(COMPLETED))
    wire = front(url=f"{backend.url}/private/rpc", identity={"token": TOKEN})

    streamed = list(wire.stream())

    stored = wire.get(streamed[0]["task"]["id"])
    assert state(stored) == (FAILED if place == "failure" else COMPLETED)
    seen = json.dumps([streamed, stored, http.get(wire.agent.card_url).json()])
    for private in (backend.url.removeprefix("http://"), "/private", TASK_ID, CONTEXT_ID, TOKEN):
        assert private not in seen


def test_a_token_that_is_split_between_chunks_is_masked_in_each_artifact(front, backend):
    pieces = [f"Use {TOKEN[:6]}", TOKEN[6:12], f"{TOKEN[12:]} today."]
    chunks = [chunk(piece, artifactId=name, name=name, append=True) for piece in pieces for name in ("reply", "notes")]
    backend.on[SEND] = streams({"task": task()}, *chunks, status(COMPLETED))
    wire = front(identity={"token": TOKEN})

    stream = Stream(wire.stream()).read_to_end()

    assert stream.text == "Use [redacted] today." * 2
    assert [text_of(each["parts"]) for each in wire.get(stream.task["id"])["artifacts"]] == [
        "Use [redacted] today."
    ] * 2


@pytest.mark.parametrize(
    "ending",
    [[status(COMPLETED)], [status(FAILED)], [b"{not json"], []],
    ids=["done", "failed", "rubbish", "timed out"],
)
def test_text_that_only_starts_like_a_secret_is_kept(front, backend, ending):
    backend.on[SEND] = streams({"task": task()}, chunk("It speaks http"), *ending, then="hang")

    assert answer(front(a2a={"run_timeout": "2s"}).send()) == "It speaks http"


def test_a_token_that_is_split_between_the_parts_of_a_whole_task_is_masked(front, backend):
    backend.on[SEND] = streams({"task": task(COMPLETED, [{"text": f"Use {TOKEN[:6]}"}, {"text": f"{TOKEN[6:]}."}])})

    assert answer(front(identity={"token": TOKEN}).send()) == "Use [redacted]."


@pytest.mark.parametrize("form", ["status messages", "artifacts"])
def test_a_token_that_is_split_between_what_reads_as_two_messages_is_masked(front, backend, form):
    pieces = ["Here it is.", "The token is 3f9a1c77.", "E2b04d58 and it is yours.", "That is all there is."]
    events = {
        "status messages": [status(WORKING, piece) for piece in pieces],
        "artifacts": [chunk(piece, artifactId=str(place)) for place, piece in enumerate(pieces)],
    }[form]
    backend.on[SEND] = streams({"task": task()}, *events, status(COMPLETED))

    stream = Stream(front(identity={"token": "3f9a1c77.E2b04d58"}).stream()).read_to_end()

    assert stream.text == "Here it is.\n\nThe token is [redacted] and it is yours.\n\nThat is all there is."


def test_a_long_token_in_an_error_is_masked_whole(front, backend):
    token = TOKEN * 45
    backend.on[SEND] = errs(-32602, f"Invalid token: {token}")

    assert "Invalid token: [redacted] (code -32602)" in said(front(identity={"token": token}).send())


@pytest.mark.parametrize(
    ("dialect", "route", "script"),
    [
        ("a2a", SEND, errs(-32603, WORDS)),
        ("a2a", SEND, responds(403, {"detail": WORDS})),
        ("a2a", SEND, streams({"task": task()}, status(FAILED, WORDS))),
        ("task", "/task", responds(403, {"detail": WORDS})),
    ],
    ids=["JSON-RPC error", "HTTP error", "failed task", "simple task"],
)
def test_the_owner_reads_a_failure_in_the_agents_words_less_its_token(front, backend, org, dialect, route, script):
    backend.on[route] = script

    failed = front(dialect=dialect, identity={"token": TOKEN}).send()

    assert "Quokka refuses [redacted]" in org.api.call("GET", f"/tasks/{failed['id']}")["error_detail"]


def test_a_link_to_elsewhere_keeps_the_tasks_id(front, backend):
    link = f"https://cdn.example/{TASK_ID}/chart.png?signature=abc"
    backend.on[SEND] = answers([{"text": f"See ![]({link})"}, {"url": link}, {"data": {"chart": link}}])

    (artifact,) = front().send()["artifacts"]

    assert artifact["parts"] == [{"text": f"See ![]({link})"}, {"url": link}, {"data": {"chart": link}}]


@pytest.mark.parametrize("their_id", ["10000042", "ticket-42", "conversation"])
def test_an_id_or_a_setting_that_is_also_an_ordinary_word_is_kept(front, backend, their_id):
    text = f"Your {their_id} is in production."
    backend.on[SEND] = streams({"task": task(COMPLETED, text, id=their_id)})

    assert answer(front(headers=[{"name": "X-Stage", "value": "production", "secret": True}]).send()) == text
