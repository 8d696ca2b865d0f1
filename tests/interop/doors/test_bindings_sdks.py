"""Both official 1.0 SDKs use every method over HTTP+JSON and gRPC, as the other modules have them do over JSON-RPC."""

import base64
import itertools
from contextlib import closing

import pytest

from harness.management import Organization
from harness.processes import PATIENCE_SECONDS, free_port
from support.callers import Caller, SdkError
from support.tasks import CANCELED, COMPLETED, Stream, answer, response_parts, state, token_counts

PARTS = [
    {"text": 'Café "naïve" 数据 🚀\r\n\ndata: not an event'},
    {"data": {"quarter": 3, "margin": 0.25, "regions": ["EU", "日本"], "audited": False}},
    {"raw": base64.b64encode(bytes(range(256))).decode(), "filename": "bytes.png", "mediaType": "image/png"},
    {"url": "https://files.example/q3.pdf", "filename": "q3.pdf", "mediaType": "application/pdf"},
]


@pytest.fixture(scope="module")
def portico_settings():
    return {"PORTICO_GRPC_LISTEN": f"127.0.0.1:{free_port()}"}


@pytest.fixture(scope="module")
def org(portico):
    return Organization.sign_up(portico.url)


@pytest.fixture(
    scope="module", params=list(itertools.product(["python", "javascript"], ["HTTP+JSON", "GRPC"])), ids="-".join
)
def client(request):
    """An SDK and a binding."""
    return request.param


@pytest.fixture(scope="module")
def caller(org, client):
    """Shared, because an SDK is slow to start."""
    sdk, binding = client
    agent = org.expose("Café", {"kind": "echo"}, rate_limit=0)
    with closing(Caller(sdk, agent.card_url, agent.key, binding=binding)) as caller:
        yield caller


def test_every_kind_of_part_comes_back_unchanged(caller):
    task = caller.send(PARTS)
    stream = Stream(caller.stream(PARTS)).read_to_end()

    assert (state(task), response_parts(task)) == (COMPLETED, PARTS)
    assert caller.get(task["id"]) == task
    assert (stream.state, stream.parts) == (COMPLETED, PARTS)


def test_a_contexts_tasks_are_listed_newest_first_in_pages(caller):
    context = "a b&c/é"
    ids = [caller.send(f"turn {turn}", contextId=context)["id"] for turn in range(3)]
    caller.send("elsewhere")

    first = caller.list(contextId=context, status=COMPLETED, pageSize=2, includeArtifacts=True)
    second = caller.list(contextId=context, pageSize=2, pageToken=first["nextPageToken"])

    assert [(task["id"], answer(task)) for task in first["tasks"]] == [(ids[2], "turn 2"), (ids[1], "turn 1")]
    assert [(task["id"], task.get("artifacts")) for task in second["tasks"]] == [(ids[0], None)]
    assert (first["totalSize"], second.get("nextPageToken", "")) == (3, "")


def test_protocol_errors_are_raised_as_the_sdks_own(caller):
    finished = caller.send("hello")["id"]

    with pytest.raises(SdkError, match=r"^\w*TaskNotFoundError"):
        caller.get("no-such-task")
    with pytest.raises(SdkError, match=r"^\w*TaskNotCancelableError"):
        caller.cancel(finished)
    with pytest.raises(SdkError, match=r"^\w*UnsupportedOperationError"):
        next(caller.subscribe(finished))


def test_push_configs_are_created_read_listed_and_deleted(caller, receiver):
    task_id = caller.send("hello")["id"]

    config = caller.create_push(task_id, id="first", url=receiver.url, token="for-this-task")

    assert config == {"taskId": task_id, "id": "first", "url": f"{receiver.url}/"}
    post = receiver.next_post()
    assert post.headers["x-a2a-notification-token"] == "for-this-task"
    assert caller.read_push(post.body)["task"]["id"] == task_id
    assert caller.get_push(task_id, "first") == config
    assert caller.list_push(task_id) == [config]
    caller.delete_push(task_id, "first")
    assert caller.list_push(task_id) == []


def test_the_extended_cards_signature_holds(caller, portico, http):
    jwks = http.get(f"{portico.url}/.well-known/jwks.json").json()

    assert caller.verified_card(jwks, extended=True)["name"] == "Café"


def test_running_tasks_are_streamed_rejoined_and_cancelled_until_the_key_is_revoked(connect_with, client, org, model):
    sdk, binding = client
    provider = org.api.call(
        "POST", "/providers", {"name": "-".join(client), "kind": "openai", "base_url": model.base_url}
    )
    agent = org.expose("Analyst", {"kind": "llm", "provider": provider["id"], "model": "scripted"})
    caller = connect_with(sdk, agent, binding=binding)

    task_id = caller.send("Count to two.", immediately=True)["id"]
    call = model.next_call()
    call.say("one ")
    stream = Stream(caller.subscribe(task_id))
    stream.read_until("one ")
    call.say("two")
    stream.read_until("one two")
    call.finish(input_tokens=31, output_tokens=9)
    assert stream.read_to_end().state == COMPLETED
    assert token_counts(caller.get(task_id)) == (31, 9)

    task_id = caller.send("Tell me everything.", immediately=True)["id"]
    call = model.next_call()
    assert state(caller.cancel(task_id)) == CANCELED
    assert call.closed.wait(PATIENCE_SECONDS)

    org.api.call("DELETE", f"/keys/{agent.key_id}")
    with pytest.raises(SdkError, match=r"401|UNAUTHENTICATED|API key"):
        caller.get(task_id)
