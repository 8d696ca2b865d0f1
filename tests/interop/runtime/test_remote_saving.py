"""Saving a remote agent: its card, its URL, its headers and its identity."""

import json

import pytest

from harness.management import ApiError
from harness.processes import free_port
from support.scripted_backend import (
    CARD_PATH,
    FAILED,
    HITL,
    PROBE,
    SEND,
    Wire,
    responds,
    running_backend,
)
from support.tasks import answer, state

IDENTITY_HEADERS = [
    "Authorization",
    "proxy-authorization",
    "COOKIE",
    "x-USER-id",
    "X-Agent-Name",
    "X-Share-Token",
    "X-Kagent-Insecure-Runtime-Identity",
]
CREDENTIALS = {
    "headers": [{"name": "X-Tenant", "value": "payments"}, {"name": "X-Key", "value": "sealed-key", "secret": True}],
    "identity": {"token": "sealed-token", "user_id": "alice"},
}


def save(org, runtime):
    return org.api.call("POST", "/agents", {"name": "Fronted", "runtime": runtime})


def refusal(org, runtime):
    with pytest.raises(ApiError) as refused:
        save(org, runtime)
    assert refused.value.status in (400, 422)
    return refused.value.body


def test_the_card_is_below_the_url_and_calls_go_to_the_url_as_written(front, backend):
    backend.on[f"/team/a2a{CARD_PATH}"] = backend.on.pop(CARD_PATH)

    assert answer(front(url=f"{backend.url}/team/a2a/").send()) == "Done."

    assert {(each.command, each.path) for each in backend.requests} == {
        ("GET", f"/team/a2a{CARD_PATH}"),
        ("POST", "/team/a2a/"),
    }
    assert backend.wait_for(SEND).headers["A2A-Version"] == "1.0"


def test_the_card_at_the_origin_is_the_fallback(org, backend):
    saved = save(org, backend.runtime(url=f"{backend.url}/rpc"))

    assert not saved.get("warnings")
    assert [each.path for each in backend.requests] == [
        f"/rpc{CARD_PATH}",
        "/rpc/.well-known/agent.json",
        CARD_PATH,
        "/rpc",
    ]


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"supportedInterfaces": [{"protocolBinding": "GRPC", "protocolVersion": "1.0"}]}, "JSON-RPC"),
        ({"supportedInterfaces": [], "url": "/", "preferredTransport": "GRPC"}, "JSON-RPC"),
        ({"capabilities": {"streaming": True, "extensions": [{"uri": "urn:pay", "required": True}]}}, "urn:pay"),
    ],
)
def test_an_unsuitable_card_is_refused_with_the_reason(org, backend, change, why):
    backend.card |= change

    assert why in refusal(org, backend.runtime())
    assert org.api.call("GET", "/agents")["items"] == []


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"card_url": "http://127.0.0.1:1/card.json"}, "card_url"),
        ({"card_url": "//127.0.0.1:1/card.json"}, "card_url"),
        ({"card_url": "card.json"}, "card_url"),
        ({"protocol_version": "2.0"}, "2.0"),
        ({"protocol_version": "1.0", "dialect": "task"}, "protocol_version"),
        ({"session_header": "Authorization"}, "session_header"),
        ({"session_header": "Host"}, "session_header"),
        ({"session_header": "two words"}, "session_header"),
        ({"session_header": "X-Tenant", "headers": [{"name": "x-tenant", "value": "a"}]}, "session_header"),
    ],
)
def test_a_bad_setting_is_refused_by_name(org, backend, fields, named):
    assert named in refusal(org, backend.runtime(**fields))
    assert backend.requests == []


def test_optional_extensions_and_the_one_that_portico_has_are_accepted(org, backend):
    backend.card["capabilities"]["extensions"] = [{"uri": "urn:pay"}, {"uri": HITL, "required": True}]

    assert not save(org, backend.runtime()).get("warnings")


def test_an_agent_that_is_down_is_saved_with_a_warning(org, backend):
    (warning,) = save(org, backend.runtime(url=f"http://127.0.0.1:{free_port()}"))["warnings"]

    assert "could not be checked" in warning


def test_an_agent_that_was_down_works_once_it_is_up(front, backend):
    card, backend.on[CARD_PATH] = backend.on[CARD_PATH], responds(503, {})
    wire = front()
    assert state(wire.send()) == FAILED

    backend.on[CARD_PATH] = card

    assert answer(wire.send()) == "Done."


@pytest.mark.parametrize("redirected", [CARD_PATH, SEND])
def test_a_redirect_is_not_followed(front, backend, redirected):
    with running_backend() as elsewhere:
        backend.on[redirected] = responds(307, {}, Location=elsewhere.url + CARD_PATH)

        assert state(front().send()) == FAILED
        assert elsewhere.requests == []


def test_identity_headers_are_refused_in_any_letter_case(org, backend):
    for name in IDENTITY_HEADERS:
        assert name in refusal(org, backend.runtime(headers=[{"name": name, "value": "anything"}]))
    assert backend.requests == []


def test_headers_and_the_token_go_with_every_request_and_secrets_are_never_shown(front, backend, org):
    wire = front(**CREDENTIALS)
    wire.send()

    assert {each.name for each in backend.requests} == {CARD_PATH, PROBE, SEND}
    for request in backend.requests:
        sent = [request.headers[name] for name in ("X-Tenant", "X-Key", "Authorization", "X-User-Id")]
        assert sent == ["payments", "sealed-key", "Bearer sealed-token", None]
    shown = json.dumps([org.api.call("GET", path) for path in (f"/agents/{wire.agent.slug}", "/agents", "/audit")])
    assert "payments" in shown
    assert "sealed-" not in shown


def test_a_user_id_is_sent_and_the_callers_credentials_are_not(front, backend, http):
    agent = front(identity={"user_id": "alice"}).agent

    Wire(http, agent, **{"Cookie": "session=callers", "X-User-Id": "callers"}).send()

    request = backend.wait_for(SEND)
    assert (request.headers["X-User-Id"], request.headers["Authorization"]) == ("alice", None)
    for private in (agent.key, "callers"):
        assert private not in f"{request.headers}{request.body}"


def test_secrets_outlive_an_edit_but_do_not_follow_the_agent_to_another_origin(front, backend, org):
    wire = front(**CREDENTIALS)
    path = f"/agents/{wire.agent.slug}"

    def credentials_at(server):
        runtime = org.api.call("GET", path)["runtime"] | {"url": f"{server.url}/moved"}
        org.api.call("PATCH", path, {"runtime": runtime})
        wire.send()
        moved = [each for each in server.requests if each.path.startswith("/moved")]
        return {tuple(each.headers[name] for name in ("X-Key", "Authorization", "X-User-Id")) for each in moved}

    assert credentials_at(backend) == {("sealed-key", "Bearer sealed-token", None)}
    with running_backend() as elsewhere:
        assert credentials_at(elsewhere) == {(None, None, None)}
