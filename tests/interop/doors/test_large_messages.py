"""Large and free-form content: it passes whole through every binding, and what cannot be held is refused."""

import queue

import grpc
import pytest
from a2a.types import a2a_pb2
from google.protobuf.json_format import ParseDict

from harness.processes import PATIENCE_SECONDS, free_port
from support.bindings import SERVICE, bindings_of, grpc_channel
from support.callers import message
from support.scripted_backend import FAILED, SEND, answers, pauses
from support.tasks import reason, state

MIB = 1 << 20
# More values than Portico would parse into a tree.
ROWS = {"rows": [[]] * 510_000}
ODD = {"": None, "nested": [[], {}, [{"é\n": -1.5}], True, ""], "big": 2**53 - 1}


@pytest.fixture(scope="module")
def portico_settings():
    return {"PORTICO_GRPC_LISTEN": f"127.0.0.1:{free_port()}"}


@pytest.fixture
def doors(org, http):
    with bindings_of(org.expose("Echo", {"kind": "echo"}, rate_limit=0), http) as doors:
        yield doors


def test_data_and_metadata_are_the_same_from_any_binding_to_any_other(doors):
    parts = [
        {"data": ODD, "metadata": ODD},
        {"data": None},
        {"data": [1, "two"]},
        {"raw": "AP8=", "filename": "a.bin", "mediaType": "application/octet-stream"},
        {"url": "https://example.com/a"},
    ]
    for sender in doors.values():
        sent = sender.send(parts, metadata=ODD, extensions=["urn:a"], referenceTaskIds=["b"])
        for reader in doors.values():
            found = reader.get(sent["id"])
            assert found["artifacts"][0]["parts"] == found["history"][0]["parts"] == parts
            assert [found["history"][0][name] for name in ("metadata", "extensions", "referenceTaskIds")] == [
                ODD,
                ["urn:a"],
                ["b"],
            ]


def test_data_that_is_too_large_to_parse_goes_to_a_remote_agent_and_back(backend, front):
    backend.on[SEND] = answers([{"data": ROWS}])
    answered = front().send([{"data": ROWS}])
    assert backend.messages()[0]["parts"] == answered["artifacts"][0]["parts"] == [{"data": ROWS}]


def test_a_pause_that_would_be_huge_once_parsed_fails_its_task(backend, front):
    backend.on[SEND] = pauses([{"data": {"id": "1", "value": ROWS}}])
    failed = front().send()
    assert (state(failed), reason(failed)) == (FAILED, "REMOTE_ERROR")


@pytest.mark.parametrize("metadata", [[], [("authorization", "Bearer ptk_unknown")]])
def test_an_unfinished_grpc_call_without_a_key_is_refused_at_once(doors, metadata):
    interface = doors["GRPC"].interface
    request = ParseDict({"tenant": interface["tenant"], "message": message("x" * MIB)}, a2a_pb2.SendMessageRequest())
    unfinished = queue.Queue()
    unfinished.put(request.SerializeToString())
    with grpc_channel(interface["url"]) as channel:
        call = channel.stream_unary(f"/{SERVICE.full_name}/SendMessage")
        with pytest.raises(grpc.RpcError) as refusal:
            call(iter(unfinished.get, None), metadata=metadata, timeout=PATIENCE_SECONDS)
    unfinished.put(None)
    assert refusal.value.code() == grpc.StatusCode.UNAUTHENTICATED


@pytest.mark.parametrize("damage", [b"\x12\x7f", b"\x12\x03\x0a\x01\xff", b"\x10\x01", b"\x23"])
def test_a_grpc_message_that_is_not_protobuf_is_refused(doors, damage):
    door = doors["GRPC"]
    request = a2a_pb2.SendMessageRequest(tenant=door.interface["tenant"]).SerializeToString() + damage
    with grpc_channel(door.interface["url"]) as channel:
        call = channel.unary_unary(f"/{SERVICE.full_name}/SendMessage")
        with pytest.raises(grpc.RpcError) as refusal:
            call(request, metadata=[("authorization", f"Bearer {door.key}")], timeout=PATIENCE_SECONDS)
    assert (refusal.value.code(), "protobuf" in refusal.value.details()) == (grpc.StatusCode.INVALID_ARGUMENT, True)
