"""`Portico-Caller` tells remote agents and connectors who is calling, and the manual's snippet checks it."""

import json
import re
from dataclasses import replace
from pathlib import Path

import jwt
import pytest

from harness.issuer import ISSUER, running_issuer
from harness.loopback import http_server
from harness.management import ApiError, Organization
from harness.mcp import McpServer, Tool
from harness.model import running_model
from harness.postgres import execute
from harness.processes import wait_until
from support.oauth_clients import Client, Member, authlib_client, token_url
from support.scripted_backend import (
    CARD_PATH,
    FAILED,
    PROBE,
    SEND,
    Wire,
    answers,
    health,
    responds,
    returns,
    streams,
    task,
)
from support.tasks import COMPLETED, answer, state

MANUAL = Path(__file__).parents[3] / "docs/caller-identity.md"
IDS = {"iss", "aud", "sub", "org_id", "agent_id", "iat", "exp"}


@pytest.fixture
def org(module_org):
    return module_org


@pytest.fixture
def checker(portico, org, monkeypatch):
    """`checker(url, *agent_ids)` is the manual's `caller_of`, for a backend at `url`."""

    def checker(url, *agent_ids):
        settings = {"PORTICO_URL": portico.url, "OWN_URL": url, "ORG_ID": org.id, "AGENT_IDS": ",".join(agent_ids)}
        for name, value in {**settings, "no_proxy": "*"}.items():
            monkeypatch.setenv(name, value)
        names = {}
        exec(re.search(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1], names)
        return names["caller_of"]

    return checker


def id_of(org, agent):
    return org.api.call("GET", f"/agents/{agent.slug}")["id"]


def names_in(claims):
    return {name: value for name, value in claims.items() if name not in IDS}


def another_caller(org, wire):
    key = org.api.call("POST", "/keys", {"name": "Second", "agents": [wire.agent.slug]})
    return Wire(wire.http, replace(wire.agent, key=key["key"], key_id=key["id"]))


def test_the_manuals_snippet_takes_only_our_agents_requests(portico, org, http, backend, front, checker):
    wire = front()
    agent_id = id_of(org, wire.agent)
    caller_of = checker(backend.url, agent_id)
    backend.on[SEND] = lambda request: answers(request.headers["Portico-Caller"])(request)
    repeated = answer(Wire(http, wire.agent, **{"Portico-Caller": "mine"}).send())
    headers = backend.received(SEND)[0].headers
    (token,) = headers.get_all("Portico-Caller")
    claims = caller_of(headers)
    assert (set(claims), claims["sub"], claims["agent_id"]) == (IDS, wire.agent.key_id, agent_id)
    assert claims["exp"] - claims["iat"] == 300
    assert repeated.endswith(".[redacted]")
    assert {caller_of(each.headers)["sub"] for each in backend.received(CARD_PATH) + backend.received(PROBE)} == {
        org.id
    }

    front().send()
    Wire(http, Organization.sign_up(portico.url).expose("Stranger", backend.runtime())).send()
    sibling, stranger = (request.headers["Portico-Caller"] for request in backend.received(SEND)[1:])
    signature = http.get(wire.agent.card_url).json()["signatures"][0]
    for given, why in [
        (sibling, "another agent"),
        (stranger, "another organization"),
        (f"{token.rsplit('.', 1)[0]}.{sibling.rsplit('.', 1)[1]}", "Signature"),
        (f"{signature['protected']}.e30.{signature['signature']}", "not a caller's token"),
        ("", "segments"),
    ]:
        with pytest.raises(jwt.PyJWTError, match=why):
            caller_of({"Portico-Caller": given})
    with pytest.raises(jwt.InvalidAudienceError):
        checker(f"{backend.url}/a2a", agent_id)(headers)


def test_names_are_added_only_when_shared(portico, org, http, backend, front, checker):
    wire = front(a2a={"allow_jwt": True})
    caller_of = checker(backend.url, id_of(org, wire.agent))
    email = org.api.call("GET", "/members")["items"][0]["email"]
    with running_issuer() as issuer:
        org.api.call("PUT", "/channels/a2a", issuer.channel())
        partner = Wire(http, replace(wire.agent, key=issuer.token("ada")))
        for shares in (False, True):
            org.api.call("PATCH", f"/agents/{wire.agent.slug}/a2a", {"share_caller_identity": shares})
            wire.send()
            partner.send()
            login = {"Authorization": f"Bearer {org.api.token}"}
            http.post(
                f"{org.api.url}/agents/{wire.agent.slug}/chat", json={"text": "Hi"}, headers=login
            ).raise_for_status()
    claims = [caller_of(request.headers) for request in backend.received(SEND)]
    assert [names_in(each) for each in claims] == [
        *[{}] * 3,
        {"caller_kind": "key", "key_name": "Fronted caller"},
        {"caller_kind": "jwt", "user": "ada", "user_issuer": ISSUER},
        {"caller_kind": "member", "user": email},
    ]
    subjects = [each["sub"] for each in claims]
    assert (subjects[:3], len(set(subjects))) == (subjects[3:], 3)


def test_an_oauth_token_is_its_key_or_the_member_who_consented(portico, org, http, backend, front, checker):
    agent = front().agent
    caller_of = checker(backend.url, id_of(org, agent))
    member = Member.join(portico, org)
    with authlib_client(agent.key_id, agent.key) as client:
        tokens = [client.fetch_token(token_url(portico), grant_type="client_credentials")]
    tokens.append(Client(portico, org, agent.key_id).authorize(member.api))
    (consent,) = member.api.call("GET", "/oauth-consents")["items"]
    for shares in (False, True):
        org.api.call("PATCH", f"/agents/{agent.slug}/a2a", {"share_caller_identity": shares})
        for token in tokens:
            Wire(http, replace(agent, key=token["access_token"])).send()

    claims = [caller_of(request.headers) for request in backend.received(SEND)]
    assert [(each["sub"], names_in(each)) for each in claims] == [
        (agent.key_id, {}),
        (consent["caller"], {}),
        (agent.key_id, {"caller_kind": "key", "key_name": "Fronted caller"}),
        (consent["caller"], {"caller_kind": "oauth", "user": member.email, "actor": "Assistant"}),
    ]


def test_a_connector_and_a_sub_agent_get_each_turns_own_caller(org, http, backend, front, checker):
    requests = []

    def respond(request):
        requests.append((json.loads(request.body or "{}").get("method"), request.headers))
        McpServer(Tool("stock", lambda _: "12")).respond(request)

    def script(call):
        if call.tool_results:
            return call.reply("Done.")
        return call.call_tools(("call-1", "stock", {}), ("call-2", child.slug, {"message": "Hi"}))

    child = front(a2a={"share_caller_identity": True}).agent
    with http_server(respond) as origin, running_model(script) as model:
        connector = org.api.call("POST", "/connectors", {"name": "shop", "url": f"{origin}/k3y9x8w7v6u5t4s3/mcp"})
        runtime = {"kind": "llm", "provider": org.add_provider("openai", model.base_url), "model": "scripted"}
        first = Wire(
            http, org.expose("Clerk", {**runtime, "connectors": [connector["id"]], "sub_agents": [child.slug]})
        )
        wires = [first, another_caller(org, first)]
        assert [answer(wire.send()) for wire in wires] == ["Done."] * 2

    key_ids = [wire.agent.key_id for wire in wires]
    # The sealed path is no part of the audience.
    caller_of = checker(origin, id_of(org, first.agent))
    calls = [caller_of(headers) for method, headers in requests if method == "tools/call"]
    assert [(claims["sub"], set(claims)) for claims in calls] == [(key_id, IDS) for key_id in key_ids]
    assert {caller_of(headers)["sub"] for method, headers in requests if method == "tools/list"} == {org.id}
    delegated = [checker(backend.url, id_of(org, child))(request.headers) for request in backend.received(SEND)]
    assert [(each["sub"], each["key_name"]) for each in delegated] == list(
        zip(key_ids, ["Clerk caller", "Second"], strict=True)
    )


def test_a_recovered_run_and_a_cancel_are_still_the_callers(portico, org, backend, front, checker):
    wire = front(a2a={"share_caller_identity": True})
    caller_of = checker(backend.url, id_of(org, wire.agent))
    backend.on[SEND] = backend.on["SubscribeToTask"] = streams({"task": task(text="So far")}, then="hang")
    backend.on["GetTask"] = returns(task(text="So far"))
    task_id = wire.start()["id"]
    wait_until(lambda: wire.get(task_id).get("artifacts"), "the first text")
    with portico.server.killed():
        execute(portico.database_url, "UPDATE open_task SET due_at = now() WHERE leased")
    backend.wait_for("SubscribeToTask")
    wire.call("CancelTask", id=task_id)
    for name in ("GetTask", "SubscribeToTask", "CancelTask"):
        claims = caller_of(backend.wait_for(name).headers)
        assert (claims["sub"], claims["key_name"]) == (wire.agent.key_id, "Fronted caller")


def test_a_caller_who_is_turned_away_does_not_open_the_circuit(org, backend, front):
    wire = front()
    backend.on[SEND] = responds(403, {})
    assert [state(wire.send()) for _ in range(6)] == [FAILED] * 6
    assert health(org, wire)["consecutive_failures"] == 0
    backend.on[SEND] = answers("Done.")
    assert state(another_caller(org, wire).send()) == COMPLETED


def test_a_rotated_key_is_taken_up(portico, org, backend, front, checker):
    wire = front()
    wire.send()
    key_id = portico.platform.call("POST", "/signing-keys", {"purpose": "card"})["id"]

    def is_signed_with_it():
        wire.send()
        return jwt.get_unverified_header(backend.received(SEND)[-1].headers["Portico-Caller"])["kid"] == key_id

    wait_until(is_signed_with_it, "the new key")
    caller_of = checker(backend.url, id_of(org, wire.agent))
    assert {caller_of(request.headers)["sub"] for request in backend.received(SEND)} == {wire.agent.key_id}


def test_it_cannot_be_a_static_header(org, backend):
    for path, fields in [
        ("/connectors", {"url": backend.url, "headers": {"portico-caller": "mine"}}),
        ("/agents", {"runtime": backend.runtime(headers=[{"name": "Portico-Caller", "value": "mine"}])}),
        ("/agents", {"runtime": backend.runtime(session_header="PORTICO-CALLER")}),
    ]:
        with pytest.raises(ApiError, match="Portico"):
            org.api.call("POST", path, {"name": "Forged", **fields})
