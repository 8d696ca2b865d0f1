"""JSON-RPC, HTTP+JSON and gRPC are doors to one engine: a task, a refusal and a charge are the same through each."""

import itertools
import re
from contextlib import ExitStack
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import grpc
import pytest
from a2a.types import AgentCard
from google.protobuf.json_format import ParseDict
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

from harness.management import DEFAULT_RUN_MICROS
from harness.processes import PATIENCE_SECONDS, free_port, wait_until
from support.bindings import SERVICE, CallError, bindings_of, grpc_channel
from support.callers import message
from support.tasks import CANCELED, COMPLETED, WORKING, answer, state, text_of

BINDINGS = ["JSONRPC", "HTTP+JSON", "GRPC"]
HITL = "https://kagent.dev/extensions/hitl/v1"
MIB = 1 << 20


@pytest.fixture(scope="module")
def portico_settings():
    return {"PORTICO_GRPC_LISTEN": f"127.0.0.1:{free_port()}"}


@pytest.fixture
def doors_of(http):
    with ExitStack() as stack:
        yield lambda agent: stack.enter_context(bindings_of(agent, http))


@pytest.fixture
def doors(doors_of, org):
    return doors_of(org.expose("Echo", {"kind": "echo"}, rate_limit=0))


def said(events):
    return "".join(
        text_of(event["artifactUpdate"]["artifact"]["parts"]) for event in events if "artifactUpdate" in event
    )


def read_until(stream, text):
    """Give the id of the event that completes `text`."""
    events = []
    for event_id, event in stream:
        events.append(event)
        if said(events) == text:
            return event_id
    raise AssertionError(f"the stream ended with {said(events)!r}")


def errors(doors, attempt):
    """What `attempt(door)` raises at each door, in the order of BINDINGS."""
    raised = []
    for name in BINDINGS:
        with pytest.raises(CallError) as error:
            attempt(doors[name])
        raised.append(error.value)
    return raised


def refusal(doors, attempt):
    """The reason that every door gives, and each one's status."""
    raised = errors(doors, attempt)
    (reason,) = {error.reason for error in raised}
    return reason, *(error.status for error in raised)


@pytest.mark.parametrize("order", list(itertools.permutations(BINDINGS)), ids="-".join)
def test_a_task_begun_on_one_binding_is_resumed_on_another_and_cancelled_on_the_third(
    order, doors_of, llm_agent, model, org
):
    first, second, third = map(doors_of(llm_agent).get, order)
    begun = first.stream("SendStreamingMessage", {"message": message("Count.")})
    task_id = next(begun)[1]["task"]["id"]
    call = model.next_call()
    call.say("one ")
    last_seen = read_until(begun, "one ")
    begun.close()
    call.say("two ")
    wait_until(lambda: answer(third.get(task_id)) == "one two ", "the second chunk")
    assert state(second.get(task_id)) == WORKING

    resumed = second.subscribe(task_id, after=last_seen)
    read_until(resumed, "two ")
    assert state(third.call("CancelTask", {"id": task_id})) == CANCELED

    *_, (_, last) = resumed
    assert state(last["statusUpdate"]) == CANCELED
    assert call.closed.wait(PATIENCE_SECONDS)
    assert first.get(task_id) == second.get(task_id) == third.get(task_id)
    wait_until(lambda: org.balance()["held_micros"] == 0, "the hold to be released")
    assert org.charges() == [DEFAULT_RUN_MICROS]


def test_a_finished_task_replays_with_the_same_event_ids_on_each_binding(doors):
    task_id = doors["GRPC"].send("hello")["id"]

    replays = [list(door.subscribe(task_id, after="0")) for door in doors.values()]

    outlines = [[(event_id, *event) for event_id, event in replay] for replay in replays]
    assert outlines[0] == outlines[1] == outlines[2]
    assert [said(event for _, event in replay) for replay in replays] == ["hello"] * 3


def test_a_retry_on_another_binding_is_the_same_task_and_is_not_charged(doors, org):
    parts = [{"text": "Sum these."}, {"data": {"b": [1, 2.5, -3], "a": {"big": 2**40, "none": None}}}]

    by_message = {door.send(parts, messageId="once")["id"] for door in doors.values()}
    by_header = {door.send(parts, headers={"x-request-id": "r-1"})["id"] for door in reversed(doors.values())}

    assert len(by_message) == len(by_header) == 1
    assert org.charges() == [DEFAULT_RUN_MICROS] * 2
    reused = refusal(doors, lambda door: door.send("Something else.", headers={"x-request-id": "r-1"}))
    assert reused == ("REQUEST_ID_REUSED", 409, 409, "ALREADY_EXISTS")


def test_the_same_run_costs_the_same_on_each_binding(doors_of, llm_agent, model, org):
    for door in doors_of(llm_agent).values():
        task_id = door.send("How was it?", configuration={"returnImmediately": True})["id"]
        call = model.next_call()
        call.say("Fine.")
        call.finish(input_tokens=31, output_tokens=9)
        *_, (_, last) = door.subscribe(task_id, after="0")
        assert state(last["statusUpdate"]) == COMPLETED

    (usage,) = org.usage()
    assert (usage["runs"], usage["input_tokens"], usage["output_tokens"]) == (3, 93, 27)
    assert org.charges() == [usage["cost_micros"] / 3] * 3


def test_a_missing_wrong_or_ungranted_key_is_refused(doors, org):
    ungranted = org.api.call("POST", "/keys", {"name": "No grant"})["key"]

    for key, expected in [
        (None, ("UNAUTHENTICATED", 401, 401, "UNAUTHENTICATED")),
        ("ptk_unknown", ("UNAUTHENTICATED", 401, 401, "UNAUTHENTICATED")),
        (org.api.token, ("UNAUTHENTICATED", 401, 401, "UNAUTHENTICATED")),
        (ungranted, ("NOT_FOUND", 404, 404, "NOT_FOUND")),
    ]:
        for door in doors.values():
            door.key = key
        assert refusal(doors, lambda door: door.send("hello")) == expected
        assert refusal(doors, lambda door: next(door.subscribe("any"))) == expected
    assert org.charges() == []


def test_a_grpc_tenant_that_is_missing_unknown_or_not_granted_looks_the_same(doors, echo_agent):
    answers = set()
    for tenant in ("", "no-such-agent", "nul\0", echo_agent.slug):
        with pytest.raises(CallError) as error:
            doors["GRPC"].call("ListTasks", {"tenant": tenant})
        answers.add((error.value.status, error.value.reason, error.value.text))

    ((status, reason, _),) = answers
    assert (status, reason) == ("NOT_FOUND", "NOT_FOUND")


def test_a_spent_budget_refuses_sends_and_allows_reads(doors_of, echo_agent, org):
    grant = f"/agents/{echo_agent.slug}/grants/{echo_agent.key_id}"
    org.api.call("PUT", grant, {"monthly_budget_micros": DEFAULT_RUN_MICROS})
    doors = doors_of(echo_agent)
    task = doors["GRPC"].send("hello")

    assert refusal(doors, lambda door: door.send("again")) == ("BUDGET_SPENT", 400, 400, "FAILED_PRECONDITION")
    assert [answer(door.get(task["id"])) for door in doors.values()] == ["hello"] * 3


def test_the_bindings_share_one_limit_of_tasks_and_say_when_to_retry(doors_of, llm_agent, model, org):
    org.api.call("PATCH", f"/agents/{llm_agent.slug}/a2a", {"max_tasks": 1})
    doors = doors_of(llm_agent)
    doors["GRPC"].send("Take your time.", configuration={"returnImmediately": True})
    call = model.next_call()

    raised = errors(doors, lambda door: door.send("Me too."))

    assert [error.status for error in raised] == [429, 429, "RESOURCE_EXHAUSTED"]
    assert all(error.reason == "TOO_MANY_TASKS" and error.retry_after > 0 for error in raised)
    call.reply("Done.")


def test_the_bindings_share_one_rate_limit(doors_of, org):
    doors = doors_of(org.expose("Echo", {"kind": "echo"}, rate_limit=3))
    for door in doors.values():
        door.send("hello")

    assert refusal(doors, lambda door: door.send("again")) == ("RATE_LIMITED", 429, 429, "RESOURCE_EXHAUSTED")


def test_revoking_the_key_ends_an_open_stream_with_an_error(doors_of, llm_agent, model, org):
    doors = doors_of(llm_agent)
    task_id = doors["GRPC"].send("Take your time.", configuration={"returnImmediately": True})["id"]
    call = model.next_call()
    streams = [door.subscribe(task_id) for door in doors.values()]
    assert all("task" in next(stream)[1] for stream in streams)

    org.api.call("DELETE", f"/keys/{llm_agent.key_id}")

    # The run is cancelled too, and a stream ends with whichever it learns of first.
    for stream in streams:
        try:
            *_, (_, last) = stream
            ending = last["statusUpdate"]["status"]["message"]["metadata"]["portico/reason"]
        except CallError as error:
            ending = error.reason
        assert ending in ("UNAUTHENTICATED", "ACCESS_REVOKED")
    assert call.closed.wait(PATIENCE_SECONDS)


def test_protocol_errors_have_the_specifications_statuses(doors, doors_of, llm_agent):
    done = doors["GRPC"].send("hello")["id"]
    video = [{"raw": "AAAA", "mediaType": "video/mp4"}]
    precondition = 200, 400, "FAILED_PRECONDITION"

    assert refusal(doors, lambda door: door.get("nothing")) == ("TASK_NOT_FOUND", 200, 404, "NOT_FOUND")
    assert refusal(doors, lambda door: door.call("CancelTask", {"id": done})) == ("TASK_NOT_CANCELABLE", *precondition)
    assert refusal(doors, lambda door: next(door.subscribe(done))) == ("UNSUPPORTED_OPERATION", *precondition)
    assert refusal(doors, lambda door: door.send("more", taskId=done)) == ("UNSUPPORTED_OPERATION", *precondition)
    unknown_version = refusal(doors, lambda door: door.send("hello", headers={"a2a-version": "9.0"}))
    assert unknown_version == ("VERSION_NOT_SUPPORTED", *precondition)
    unknown_media = refusal(doors_of(llm_agent), lambda door: door.send(video))
    assert unknown_media == ("CONTENT_TYPE_NOT_SUPPORTED", 200, 400, "INVALID_ARGUMENT")


@pytest.mark.parametrize(
    ("method", "params", "field"),
    [
        ("ListTasks", {"pageSize": 0}, "pageSize"),
        ("ListTasks", {"pageSize": 101}, "pageSize"),
        ("ListTasks", {"pageToken": "made up"}, "pageToken"),
        ("GetTask", {"id": "any", "historyLength": -1}, "historyLength"),
        ("SendMessage", {"message": message("hello", messageId="")}, "messageId"),
    ],
)
def test_a_bad_parameter_is_named(doors, method, params, field):
    raised = errors(doors, lambda door: door.call(method, params))

    assert [error.status for error in raised] == [200, 400, "INVALID_ARGUMENT"]
    for error in raised:
        (violation,) = error.details["BadRequest"]["fieldViolations"]
        assert violation["field"].endswith(field)


def test_a_grpc_request_over_4_mib_is_too_large(doors):
    with pytest.raises(CallError) as error:
        doors["GRPC"].send("x" * 4 * MIB)

    assert (error.value.status, error.value.reason) == ("RESOURCE_EXHAUSTED", "BODY_TOO_LARGE")


def test_the_extended_card_has_only_fields_of_1_0(doors):
    for door in doors.values():
        assert ParseDict(door.call("GetExtendedAgentCard", {}), AgentCard()).name == "Echo"


def test_the_extended_card_is_the_same_on_every_binding(doors_of, org, model):
    runtime = {"kind": "llm", "provider": org.add_provider("openai", model.base_url), "model": "small"}
    agent = org.expose("Café", runtime, allowed_models=["small", "größer"])
    skill = {"id": "brew", "name": "Brew", "description": "Makes coffee.", "tags": ["hot"], "examples": ["A latte"]}
    org.api.call("PATCH", f"/agents/{agent.slug}", {"skills": [skill]})

    cards = [ParseDict(door.call("GetExtendedAgentCard", {}), AgentCard()) for door in doors_of(agent).values()]

    assert cards[0].skills[0].examples == ["A latte"]
    assert cards[0].capabilities.extensions[1].params["models"] == ["small", "größer"]
    assert cards == [cards[0]] * len(BINDINGS)


def test_a_client_may_add_a_slash_to_the_endpoint(doors):
    doors["JSONRPC"].interface["url"] += "/"

    assert answer(doors["JSONRPC"].send("hello")) == "hello"


def test_a_body_that_is_not_json_is_refused_for_what_it_claims_to_be(echo_agent, http):
    def code(content_type):
        headers = {"Authorization": echo_agent.key, "Content-Type": content_type}
        return http.post(echo_agent.endpoint_url, content="hello", headers=headers).json()["error"]["code"]

    assert (code("application/json"), code("text/plain")) == (-32700, -32005)


def test_the_card_can_be_cached_and_checked(echo_agent, http):
    headers = http.get(echo_agent.card_url).headers

    assert "max-age=" in headers["cache-control"]
    assert parsedate_to_datetime(headers["last-modified"]) <= datetime.now(UTC)
    assert http.get(echo_agent.card_url, headers={"If-None-Match": headers["etag"]}).status_code == 304


def test_history_length_and_timestamps_follow_the_specification(doors):
    for door in doors.values():
        task = door.send("hello", configuration={"historyLength": 0})

        assert "history" not in task
        assert [sent["parts"] for sent in door.get(task["id"], historyLength=1)["history"]] == [[{"text": "hello"}]]
        changed = task["status"]["timestamp"]
        assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{3})?Z", changed)
        listed = door.call("ListTasks", {"statusTimestampAfter": changed, "historyLength": 0})["tasks"]
        assert [(each["id"], each.get("history")) for each in listed] == [(task["id"], None)]


def test_only_an_extension_that_is_served_is_echoed(doors):
    for door in doors.values():
        door.send("hello", headers={"a2a-extensions": f"urn:example:unknown, {HITL}"})
        assert door.reply_headers["a2a-extensions"] == HITL

        door.send("hello", headers={"a2a-extensions": "urn:example:unknown"})
        assert "a2a-extensions" not in door.reply_headers


def test_the_standard_health_service_needs_no_key(portico, portico_settings):
    with grpc_channel(portico_settings["PORTICO_GRPC_LISTEN"]) as channel:
        health = HealthStub(channel)

        def status(service):
            return health.Check(HealthCheckRequest(service=service), timeout=PATIENCE_SECONDS).status

        for service in ("", SERVICE.full_name):
            wait_until(lambda service=service: status(service) == HealthCheckResponse.SERVING, "the service")
        with pytest.raises(grpc.RpcError) as error:
            status("no.such.Service")
        assert error.value.code() == grpc.StatusCode.NOT_FOUND


@pytest.mark.parametrize("binding", BINDINGS)
def test_x_api_key_and_a_grants_own_terms(binding, doors_of, org, llm_agent, model):
    terms = {"rate_limit": 9, "streaming": "whole"}
    org.api.call("PUT", f"/agents/{llm_agent.slug}/grants/{llm_agent.key_id}", terms)
    door = doors_of(llm_agent)[binding]
    door.key, headers = None, {"x-api-key": llm_agent.key}

    stream = door.stream("SendStreamingMessage", {"message": message("Hi")}, headers)
    task_id = next(stream)[1]["task"]["id"]
    assert (door.reply_headers["ratelimit-limit"], door.reply_headers["ratelimit-remaining"]) == ("9", "8")
    call = model.next_call()
    call.say("Hel")
    wait_until(lambda: org.api.call("GET", f"/tasks/{task_id}")["artifacts"], "the first chunk to be stored")
    call.reply("lo")
    assert [said([event]) for _, event in stream if "artifactUpdate" in event] == ["Hello"]
