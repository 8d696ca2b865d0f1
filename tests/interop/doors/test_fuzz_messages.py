"""The parsers behind an agent's endpoint, given well-formed calls with one value replaced by anything."""

import base64
import copy
import json

import pytest
from hypothesis import strategies as st

from harness.processes import free_port
from support.bindings import CallError, bindings_of
from support.fuzzing import for_examples, pinned

PROTOCOL_ERRORS = {-32700, -32600, -32601, -32602, -32001, -32002, -32004, -32005}
TEXT = st.text(max_size=12) | st.sampled_from(
    ["\0", "a\0b", "\ud800", "x" * 2000, "9999-12-31T23:59:60Z", "user", "NaN"]
)
NUMBERS = (
    st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.sampled_from([2**31, 2**63, 2**64, 1e308])
)
ANYTHING = st.recursive(
    st.none() | st.booleans() | NUMBERS | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=5,
)


@pytest.fixture(scope="module")
def portico_settings():
    return {"PORTICO_EGRESS_ALLOW": "", "PORTICO_GRPC_LISTEN": f"127.0.0.1:{free_port()}"}


@pytest.fixture
def agent(org):
    return org.expose("Echo", {"kind": "echo"}, rate_limit=0)


@pytest.fixture
def doors(agent, http):
    with bindings_of(agent, http) as doors:
        yield doors


def calls(task_id, url):
    metadata = {"metadata": {"a": [1]}}
    common = {"messageId": "m", "contextId": "c", "extensions": ["urn:x"], "referenceTaskIds": [task_id], **metadata}
    parts = [{"text": "a", **metadata}, {"data": {"a": 1}}, {"raw": "AAAA", "filename": "f", "mediaType": "a/b"}]
    parts_0_3 = [
        {"kind": "text", "text": "a"},
        {"kind": "data", "data": {"value": 1}, "metadata": {"data_part_compat": True}},
        {"kind": "file", "file": {"bytes": "AAAA", "name": "f", "mimeType": "a/b"}},
    ]
    listing = {"contextId": "c", "status": "TASK_STATE_COMPLETED", "statusTimestampAfter": "2026-01-01T00:00:00Z"}
    push = {"id": "p", "url": url, "token": "t", "authentication": {"scheme": "Basic", "credentials": "c"}}
    for method, params in {
        "SendMessage": {"message": {"role": "ROLE_USER", "parts": parts, **common}},
        "message/send": {
            "message": {"kind": "message", "role": "user", "parts": parts_0_3, **common},
            "configuration": {"blocking": True, "historyLength": 1},
        },
        "GetTask": {"id": task_id, "historyLength": 1},
        "ListTasks": {**listing, "pageSize": 1, "pageToken": "", "includeArtifacts": True},
        "tasks/pushNotificationConfig/set": {"taskId": task_id, "pushNotificationConfig": push},
        "DeleteTaskPushNotificationConfig": {"taskId": task_id, "id": "p"},
    }.items():
        yield {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def places(value, path=()):
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else []
    for key, item in items:
        yield (*path, key)
        yield from places(item, (*path, key))


def replaced(call, path, value):
    holder = call = copy.deepcopy(call)
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = value
    return call


def test_a_call_gets_a_protocol_error_or_a_result_that_every_binding_can_give(agent, doors, http, receiver):
    task_id = doors["JSONRPC"].send("hello")["id"]
    targets = [(call, path) for call in calls(task_id, receiver.url) for path in places(call)]
    outcomes = set()

    def check(example):
        (call, path), value = example
        call = replaced(call, path, value)
        # Otherwise a send would be a retry of an earlier one.
        if path[:2] == ("params", "message") and len(path) > 2 and path[2] != "messageId":
            call["params"]["message"]["messageId"] = str(hash(repr(example)))
        body = json.dumps(pinned(call, receiver.url))
        response = http.post(agent.endpoint_url, content=body, headers={"Authorization": agent.key})

        assert response.status_code == 200, response.text
        reply = response.json()
        outcomes.update(reply.keys() & {"result", "error"})
        if "error" in reply:
            assert reply["error"]["code"] in PROTOCOL_ERRORS
        elif "message" in call["params"]:
            task = reply["result"].get("task", reply["result"])
            assert [door.get(task["id"])["id"] for door in doors.values()] == [task["id"]] * 3

    for_examples(150, st.tuples(st.sampled_from(targets), ANYTHING), check)
    assert outcomes == {"result", "error"}


def test_a_page_token_gives_a_page_or_is_refused(doors):
    for _ in range(2):
        doors["JSONRPC"].send("hello")
    real = base64.urlsafe_b64decode(doors["JSONRPC"].call("ListTasks", {"pageSize": 1})["nextPageToken"])
    spliced = st.tuples(st.integers(0, len(real)), st.binary(max_size=8)).map(
        lambda edit: real[: edit[0]] + edit[1] + real[edit[0] + len(edit[1]) :]
    )
    outcomes = set()

    def check(token):
        try:
            page = doors["HTTP+JSON"].call("ListTasks", {"pageToken": base64.urlsafe_b64encode(token).decode()})
            outcomes.add(page["totalSize"])
        except CallError as error:
            outcomes.add(error.reason)

    for_examples(60, spliced | st.binary(max_size=30), check)
    assert outcomes == {2, "INVALID_PARAMS"}
