"""Each official SDK, given a card's URL and a key, calls an agent that answers at once."""

import base64

import pytest

from harness.management import DEFAULT_RUN_MICROS
from support.callers import SdkError
from support.tasks import COMPLETED, Stream, answer, response_parts, state

TEXT = 'Café "naïve" 数据 🚀\nsecond line\u2028third\r\n\ndata: not an event'
PARTS = [
    {"text": TEXT},
    {"data": {"quarter": 3, "margin": 0.25, "regions": ["EU", "日本"], "audited": False}},
    {"raw": base64.b64encode(bytes(range(256))).decode(), "filename": "bytes.png", "mediaType": "image/png"},
    {"url": "https://files.example/q3.pdf", "filename": "q3.pdf", "mediaType": "application/pdf"},
]
# The Python SDKs report the HTTP status, and the JavaScript SDK the JSON-RPC code.
REFUSED = r"HTTP Error 401|\(-32000\)"


@pytest.fixture
def caller(connect, echo_agent):
    return connect(echo_agent)


def test_a_send_returns_the_finished_task_and_is_charged_once(caller, org):
    task = caller.send(TEXT, messageId="first")

    assert state(task) == COMPLETED
    assert answer(task) == TEXT
    asked = task["history"][0]
    assert (asked["messageId"], asked["role"], asked["parts"]) == ("first", "ROLE_USER", [{"text": TEXT}])
    assert org.charges() == [DEFAULT_RUN_MICROS]


def test_text_data_and_file_parts_come_back_unchanged(caller):
    task = caller.send(PARTS)

    assert response_parts(task) == PARTS
    assert caller.get(task["id"]) == task


def test_a_stream_carries_every_kind_of_part(caller):
    stream = Stream(caller.stream(PARTS, contextId="the caller's own")).read_to_end()

    assert stream.task["contextId"] == "the caller's own"
    assert stream.state == COMPLETED
    assert stream.parts == PARTS
    assert response_parts(caller.get(stream.task["id"])) == PARTS


def test_protocol_errors_reach_the_caller_as_the_sdks_own(caller):
    finished = caller.send("hello")

    with pytest.raises(SdkError, match=r"^TaskNotFoundError"):
        caller.get("no-such-task")
    with pytest.raises(SdkError, match=r"^TaskNotCancelableError"):
        caller.cancel(finished["id"])


def test_a_granted_key_gets_the_extended_card(caller, echo_agent):
    card = caller.extended_card()

    assert card["name"] == echo_agent.name
    assert card["skills"]


def test_a_revoked_key_is_refused(caller, org, echo_agent):
    assert state(caller.send("hello")) == COMPLETED

    org.api.call("DELETE", f"/keys/{echo_agent.key_id}")

    with pytest.raises(SdkError, match=REFUSED):
        caller.send("hello again")
    with pytest.raises(SdkError, match=REFUSED):
        next(caller.stream("hello again"))
    # Given a card that does not offer an extended one, the SDKs would return the public card without asking.
    with pytest.raises(SdkError, match=REFUSED):
        caller.extended_card()
    assert org.charges() == [DEFAULT_RUN_MICROS]


# A2A 0.3 has no way to list tasks over JSON-RPC.
@pytest.mark.parametrize("sdk", ["python", "javascript"])
def test_a_contexts_tasks_are_listed_newest_first_in_pages(caller):
    ids = [caller.send(f"turn {turn}", contextId="listed")["id"] for turn in range(3)]
    caller.send("elsewhere")

    first = caller.list(contextId="listed", pageSize=2)
    second = caller.list(contextId="listed", pageSize=2, pageToken=first["nextPageToken"])

    assert [task["id"] for task in first["tasks"]] == [ids[2], ids[1]]
    assert [task["id"] for task in second["tasks"]] == [ids[0]]
    assert first["totalSize"] == 3
    assert not second.get("nextPageToken")
