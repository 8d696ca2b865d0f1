"""Connectors and remote agents get their tokens from a real authorization server."""

import json
import os
import socket
import subprocess
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from urllib.parse import parse_qsl

import httpx
import pytest

from harness.loopback import http_server
from harness.management import Api, ApiError, Organization
from harness.mcp import McpServer, Tool
from harness.model import running_model
from harness.portico import binary, running_portico, running_replica
from harness.postgres import rows
from harness.processes import PATIENCE_SECONDS, wait_until
from support.oauth_server import CLIENT_SECRET, browser, guarded, running_oauth_server
from support.scripted_backend import FAILED, SEND, Backend, Wire, answers, said
from support.tasks import COMPLETED, answer, state

CONSENT = {"grant": "authorization_code"}
# Nothing requests it. It is the second replica's name for itself.
PUBLIC_URL = "https://portico.example.com"


@pytest.fixture(scope="module")
def server():
    with running_oauth_server() as running:
        yield running


@pytest.fixture(scope="module")
def replica(portico):
    with running_replica({**portico.env, "PORTICO_BASE_URL": PUBLIC_URL}) as running:
        yield running


@pytest.fixture
def org(module_org):
    return module_org


@pytest.fixture
def shop(server):
    """An MCP server whose tool repeats its token."""
    tools = McpServer(Tool("whoami", lambda _: f"You sent {guard.token} as {CLIENT_SECRET}"))
    with guarded(server, tools.respond, "/mcp") as guard:
        yield guard


@pytest.fixture
def remote(server):
    backend = Backend()
    backend.on["/a2a/.well-known/agent-card.json"] = backend.on["/.well-known/agent-card.json"]
    with guarded(server, backend.respond, "/a2a") as guard:
        backend.on[SEND] = lambda request: answers(f"You sent {guard.token}")(request)
        yield guard


def add_connector(org, url, oauth):
    created = org.api.call("POST", "/connectors", {"name": uuid.uuid4().hex, "url": url, "oauth": oauth})
    return org.api.under(f"/connectors/{created['id']}")


def add_agent(org, http, url, oauth):
    agent = org.expose("Fronted", {"kind": "remote", "url": url, "identity": {"oauth": oauth}}, max_tasks=0)
    return org.api.under(f"/agents/{agent.slug}"), Wire(http, agent)


def refusal(api, method, path, body=None):
    with pytest.raises(ApiError) as refused:
        api.call(method, path, body)
    return refused.value.body


def status(resource):
    return resource.call("GET", "")["oauth_status"]["state"]


def tool_names(connector):
    return [tool["name"] for tool in connector.call("GET", "/tools")["items"]]


def begin_consent(resource, server):
    """What the console has to finish with, once the browser is back."""
    started = resource.call("POST", "/consent/start")
    shown = resource.call("GET", "")
    callback = server.consent(started["url"], "ada")
    assert callback.startswith(shown["oauth_status"]["redirect_uri"] + "?")
    with browser() as client:
        page, query = client.get(callback).headers["location"].split("?")
    assert page.endswith(f"/#/upstream-oauth/{shown['id']}/callback")
    return {"flow": started["flow"], **dict(parse_qsl(query))}


def connect(resource, server):
    assert resource.call("POST", "/consent/finish", begin_consent(resource, server))["state"] == "connected"


def stored_tokens(portico, resource_id):
    return len(rows(portico.database_url, f"SELECT id FROM upstream_token WHERE resource_id = '{resource_id}'"))


def assert_not_stored(portico, *secrets):
    dump = subprocess.run(["pg_dump", portico.database_url], capture_output=True, text=True, check=True).stdout
    assert [secret for secret in secrets if secret in dump or secret.encode().hex() in dump] == []


def test_a_connector_uses_client_credentials_and_masks_each_token(portico, org, http, server, shop):
    settings = server.client_credentials(token_url=f"{server.issuer}/token", audience=shop.url, scope="orders")
    connector = add_connector(org, shop.url, settings)
    assert status(connector) == "not_connected"

    def script(call):
        if call.tool_results:
            return call.reply(call.tool_results["call-1"])
        # The token is revoked in the middle of the run.
        shop.refused_tokens.add(shop.token)
        return call.call_tools(("call-1", "whoami", {}))

    with running_model(script) as model:
        runtime = {"kind": "llm", "provider": org.add_provider("openai", model.base_url), "model": "scripted"}
        clerk = org.expose("Clerk", {**runtime, "connectors": [connector.call("GET", "")["id"]]})
        assert answer(Wire(http, clerk).send()) == "You sent [redacted] as [redacted]"

    issued = server.issued_for(shop.url)
    assert [reply["grant"] for reply in issued] == ["client_credentials"] * 2
    assert (shop.claims["client_id"], shop.claims["scope"], status(connector)) == ("service", "orders", "connected")
    assert_not_stored(portico, CLIENT_SECRET, *(reply["access_token"] for reply in issued))


def test_a_remote_agent_uses_client_credentials_and_no_other_resource_gets_its_token(
    portico, org, http, server, remote
):
    agent, wire = add_agent(org, http, remote.url, server.client_credentials())
    assert [answer(wire.send()) for _ in range(2)] == ["You sent [redacted]"] * 2
    assert len(server.issued_for(remote.url)) == 1

    charges = org.charges()
    wrong, wrong_wire = add_agent(org, http, remote.url, server.client_credentials(client_secret="not-the-secret"))
    failed = wrong_wire.send()
    assert (state(failed), status(wrong), org.charges()) == (FAILED, "failing", charges)
    assert "invalid_client" in said(failed)
    other = Organization.sign_up(portico.url)
    _, other_wire = add_agent(other, http, remote.url, server.client_credentials())
    assert state(other_wire.send()) == COMPLETED
    assert len({reply.get("access_token") for reply in server.issued_for(remote.url)} - {None}) == 2

    agent_id = agent.call("GET", "")["id"]
    agent.call("DELETE", "")
    assert stored_tokens(portico, agent_id) == 0
    assert rows(portico.database_url, f"SELECT FROM agent WHERE id = '{agent_id}' AND sealed_secrets IS NULL")
    other.api.call("DELETE", "")
    left = f"SELECT id FROM upstream_token WHERE org_id = '{other.id}'"
    wait_until(lambda: not rows(portico.database_url, left), "the organization's tokens to be erased")


def test_a_connector_is_connected_by_discovery_and_consent(portico, org, server, shop):
    connector, twin = add_connector(org, shop.url, CONSENT), add_connector(org, shop.url, CONSENT)
    assert "needs an admin's OAuth consent" in refusal(connector, "GET", "/tools")
    callback = begin_consent(connector, server)
    assert '"state"' in refusal(twin, "POST", "/consent/finish", callback)
    for field, value in [("state", "another"), ("iss", shop.origin), ("iss", None)]:
        assert f'"{field}"' in refusal(connector, "POST", "/consent/finish", {**callback, field: value})
    connector.call("POST", "/consent/finish", callback)

    assert tool_names(connector) == ["whoami"]
    assert (shop.claims["sub"], shop.claims["scope"], status(twin)) == ("ada", "orders", "not_connected")
    (issued,) = server.issued_for(shop.url)
    assert_not_stored(portico, issued["access_token"], issued["refresh_token"])
    shown = connector.call("PATCH", "", connector.call("GET", "") | {"name": "Renamed"})
    assert shown["oauth_status"]["state"] == "connected"
    assert shown in org.api.call("GET", "/connectors")["items"]

    connector.call("DELETE", "/consent")
    assert "needs an admin's OAuth consent" in refusal(connector, "GET", "/tools")
    actions = [entry["action"] for entry in org.api.call("GET", "/audit")["items"]]
    assert actions[:3] == ["connector.disconnected", "connector.updated", "connector.connected"]
    connect(connector, server)
    connector.call("PATCH", "", {"url": f"{shop.origin}/api/mcp"})
    assert (connector.call("PATCH", "", {"url": shop.url})["oauth_status"]["state"]) == "not_connected"
    connect(connector, server)
    connector.call("DELETE", "")
    assert stored_tokens(portico, shown["id"]) == 0


def test_two_replicas_refresh_once_and_a_lost_consent_is_told(portico, replica, org, http, server, remote):
    agent, wire = add_agent(org, http, remote.url, CONSENT)
    assert "needs an admin's OAuth consent" in said(wire.send())
    connect(agent, server)
    elsewhere = replace(wire.agent, endpoint_url=wire.agent.endpoint_url.replace(portico.url, replica.url))
    wires = [wire, Wire(http, elsewhere)]
    assert [state(each.send()) for each in wires] == [COMPLETED] * 2

    for refreshes in (1, 2):
        remote.refused_tokens.add(remote.token)
        # All six are refused at the same moment.
        remote.before_refusing = threading.Barrier(6, timeout=PATIENCE_SECONDS).wait
        with ThreadPoolExecutor(6) as pool:
            assert list(pool.map(lambda each: answer(each.send()), wires * 3)) == ["You sent [redacted]"] * 6
        grants = [reply["grant"] for reply in server.issued_for(remote.url)]
        assert grants == ["authorization_code"] + ["refresh_token"] * refreshes

    remote.before_refusing = lambda: None
    remote.refused_tokens.add(remote.token)
    server.revoke_consents()
    for each in wires * 3:
        failed = each.send()
        assert "OAUTH_FAILED" in json.dumps(failed)
        assert "an admin must connect it again" in said(failed)
    shown = agent.call("GET", "")
    assert (shown["oauth_status"]["state"], shown["health"]["consecutive_failures"]) == ("lost", 0)
    assert "invalid_grant" in shown["oauth_status"]["cause"]
    assert len(server.issued_for(remote.url)) == 4

    connect(agent, server)
    assert [state(each.send()) for each in wires] == [COMPLETED] * 2


@contextmanager
def scripted_server(token=None, **metadata):
    """An authorization server that the test describes, and whose token endpoint it answers."""

    def respond(request):
        if request.path == "/token":
            return request.reply(*token(dict(parse_qsl(request.body.decode()))))
        own = {"issuer": url, "authorization_endpoint": f"{url}/auth", "token_endpoint": f"{url}/token"}
        return request.reply(200, {**own, "code_challenge_methods_supported": ["S256"], **metadata})

    with http_server(respond) as url:
        yield url


def test_an_expired_token_is_renewed_and_a_secret_goes_in_the_form_if_it_must(org, server):
    forms, seen = [], []

    def token(form):
        if "client_secret" not in form:
            return 401, {"error": "invalid_client"}
        forms.append(form)
        return 200, {"access_token": f"token-{len(forms)}", "token_type": "bearer", "expires_in": 0}

    def respond(request):
        seen.append(request.headers["Authorization"])
        McpServer(Tool("stock", str)).respond(request)

    with scripted_server(token) as issuer, http_server(respond) as url:
        connector = add_connector(org, url, server.client_credentials(token_url=f"{issuer}/token", audience="shop"))
        assert tool_names(connector) == ["stock"]
    assert len(set(seen)) == len(seen) > 1
    assert (forms[0]["audience"], forms[0].get("resource")) == ("shop", None)


def test_a_token_that_cannot_be_refreshed_is_lost_until_it_works_again(org):
    is_open = False

    def respond(request):
        if request.path.startswith("/.well-known/"):
            return request.reply(404)
        return McpServer(Tool("stock", str)).respond(request) if is_open else request.reply(401)

    granted = {"access_token": "the-only-token", "token_type": "Bearer"}
    with scripted_server(lambda _: (200, granted)) as issuer, http_server(respond) as url:
        connector = add_connector(org, url, {**CONSENT, "client_id": "ours", "token_url": f"{issuer}/token"})
        started = connector.call("POST", "/consent/start")
        callback = {"flow": started["flow"], "state": httpx.URL(started["url"]).params["state"], "code": "any"}
        connector.call("POST", "/consent/finish", callback)
        assert "no refresh token" in refusal(connector, "GET", "/tools")
        assert status(connector) == "lost"
        is_open = True
        assert (tool_names(connector), status(connector)) == (["stock"], "connected")


def test_portico_introduces_itself_by_a_given_id_or_else_by_its_document(replica, org, http, shop):
    with scripted_server(client_id_metadata_document_supported=True) as issuer:
        shop.metadata["authorization_servers"] = [issuer]
        connector = add_connector(org, shop.url, CONSENT)
        assert "needs a `client_id`" in refusal(connector, "POST", "/consent/start")
        public = replace(connector, url=f"{replica.url}/api/v1/orgs{connector.url.split('/orgs')[1]}")
        asked = httpx.URL(public.call("POST", "/consent/start")["url"]).params
        document = http.get(asked["client_id"].replace(PUBLIC_URL, replica.url)).json()
        assert (document["client_id"], document["redirect_uris"]) == (asked["client_id"], [asked["redirect_uri"]])
        assert (asked["resource"], asked["code_challenge_method"]) == (shop.url, "S256")
        connector.call("PATCH", "", {"oauth": {**CONSENT, "client_id": "ours"}})
        assert httpx.URL(public.call("POST", "/consent/start")["url"]).params["client_id"] == "ours"


@pytest.mark.parametrize(
    ("of_resource", "of_server", "cause"),
    [
        ({"resource": "https://other.example.com/mcp"}, {}, "another resource"),
        ({}, {"issuer": "https://other.example.com"}, "another issuer"),
        ({}, {"code_challenge_methods_supported": ["plain"]}, "PKCE"),
        ({}, {"authorization_endpoint": "javascript:void(0)"}, "not an http or https URL"),
    ],
)
def test_discovery_refuses_metadata_that_does_not_fit(org, shop, of_resource, of_server, cause):
    with scripted_server(**of_server) as issuer:
        shop.metadata |= {"authorization_servers": [issuer], **of_resource}
        assert cause in refusal(
            add_connector(org, shop.url, {**CONSENT, "client_id": "ours"}), "POST", "/consent/start"
        )


def test_given_and_discovered_urls_pass_the_address_policy_even_for_a_platform_admin(portico, org, server, shop):
    orgs = Api(f"{portico.url}/api/v1/orgs", portico.platform.token)
    org_id = orgs.call("POST", "", {"name": "Operator"})["id"]
    operator = Organization(org_id, orgs.under(f"/{org_id}"))
    # The server under test may reach only 127.0.0.1.
    with socket.create_server(("127.0.0.2", 0)) as listener:
        private = f"http://127.0.0.2:{listener.getsockname()[1]}"
        given = server.client_credentials(token_url=f"{private}/token")
        runtime = {"kind": "remote", "url": shop.url, "identity": {"oauth": given}}
        for path, body in [("/connectors", {"url": shop.url, "oauth": given}), ("/agents", {"runtime": runtime})]:
            assert "address_refused" in refusal(org.api, "POST", path, {"name": "Private", **body})

        consenting = add_connector(operator, shop.url, CONSENT)
        shop.metadata["authorization_servers"] = [private]
        assert "not public" in refusal(consenting, "POST", "/consent/start")
        with scripted_server(token_endpoint=f"{private}/token", registration_endpoint=f"{private}/clients") as issuer:
            shop.metadata["authorization_servers"] = [issuer]
            assert "not public" in refusal(consenting, "POST", "/consent/start")
            assert "not public" in refusal(
                add_connector(operator, shop.url, server.client_credentials()), "GET", "/tools"
            )
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_secret_is_kept_when_sent_back_and_dropped_when_it_would_go_elsewhere(org, http, server, shop, remote):
    settings = server.client_credentials(token_url=f"{server.issuer}/token")
    for moves_origin in (True, False):
        connector = add_connector(org, shop.url, {**settings, "audience": shop.url})
        agent, wire = add_agent(org, http, remote.url, {**settings, "audience": remote.url})
        shown, runtime = connector.call("GET", ""), agent.call("PATCH", "", agent.call("GET", ""))["runtime"]
        assert connector.call("PATCH", "", shown)["oauth"]["has_client_secret"]
        assert (tool_names(connector), state(wire.send())) == (["whoami"], COMPLETED)
        if moves_origin:
            shown["url"], runtime["url"] = remote.url, shop.url
        else:
            shown["oauth"]["token_url"] = runtime["identity"]["oauth"]["token_url"] = f"{shop.origin}/token"
        assert not connector.call("PATCH", "", shown)["oauth"]["has_client_secret"]
        assert not agent.call("PATCH", "", {"runtime": runtime})["runtime"]["identity"]["oauth"]["has_client_secret"]
        for resource in (connector, agent):
            assert resource.call("PATCH", "", resource.call("GET", ""))["oauth_status"]["state"] == "failing"
        assert "must be given again" in refusal(connector, "GET", "/tools")
        assert "oauth" not in connector.call("PATCH", "", {"oauth": None})


def test_settings_that_cannot_work_are_refused_by_field(org, server, shop):
    for fields, field in [
        ({"oauth": {"grant": "password"}}, "oauth.grant"),
        ({"oauth": {"grant": "client_credentials"}}, "oauth.client_id"),
        ({"oauth": {"grant": "client_credentials", "client_id": "service"}}, "oauth.client_secret"),
        ({"oauth": {**CONSENT, "token_url": "ftp://example.com"}}, "oauth.token_url"),
        ({"oauth": CONSENT, "headers": {"Authorization": "Bearer static"}}, "oauth"),
    ]:
        assert f'"{field}"' in refusal(org.api, "POST", "/connectors", {"name": "Bad", "url": shop.url, **fields})
    runtime = {"kind": "remote", "url": shop.url, "identity": {"token": "static", "oauth": CONSENT}}
    assert '"runtime.identity.oauth"' in refusal(org.api, "POST", "/agents", {"name": "Bad", "runtime": runtime})
    assert "takes no consent" in refusal(
        add_connector(org, shop.url, server.client_credentials()), "POST", "/consent/start"
    )


def test_export_and_apply_carry_oauth_with_its_secret_as_a_variable(portico, http, server, shop, remote):
    source, target = Organization.sign_up(portico.url), Organization.sign_up(portico.url)
    add_connector(source, shop.url, server.client_credentials(token_url=f"{server.issuer}/token", audience=shop.url))
    add_agent(
        source, http, remote.url, server.client_credentials(token_url=f"{server.issuer}/token", audience=remote.url)
    )

    def command(org, *arguments, text=None, **variables):
        env = {"PORTICO_URL": portico.url, "PORTICO_TOKEN": org.api.token, **variables}
        return subprocess.run([binary(os.environ), *arguments], env=env, input=text, capture_output=True, text=True)

    text = command(source, "export").stdout
    document = source.api.call("GET", "/config")
    both = [document["connectors"][0]["oauth"], document["agents"][0]["runtime"]["identity"]["oauth"]]
    variables = {oauth["client_secret"].removeprefix("${").removesuffix("}"): CLIENT_SECRET for oauth in both}
    assert all(f"${{{name}}}" in text for name in variables)
    assert source.api.call("PUT", "/config", document)["changes"] == []
    for oauth in both:
        oauth["token_url"] = f"{shop.origin}/token"
        assert "for another address" in refusal(source.api, "PUT", "/config", document)
        oauth["token_url"] = f"{server.issuer}/token"

    assert "is not set" in command(target, "apply", "-", text=text).stderr
    applied = command(target, "apply", "-", text=text, **variables)
    assert applied.returncode == 0, applied.stderr
    assert CLIENT_SECRET not in text + applied.stdout
    (connector,) = target.api.call("GET", "/connectors")["items"]
    assert tool_names(target.api.under(f"/connectors/{connector['id']}")) == ["whoami"]
    assert target.api.call("GET", "/agents")["items"][0]["oauth_status"]["state"] == "connected"


def test_a_consent_and_a_secret_survive_a_change_of_the_secret_key(server, shop):
    with running_portico() as portico:
        org = Organization.sign_up(portico.url)
        connectors = [add_connector(org, shop.url, oauth) for oauth in (CONSENT, server.client_credentials())]
        connect(connectors[0], server)
        old = portico.env["PORTICO_SECRET_KEY"]
        new = {**portico.env, "PORTICO_SECRET_KEY": "A" * 43 + "="}
        subprocess.run([binary(new), "rotate-secret-key"], env={**new, "PORTICO_PREVIOUS_SECRET_KEY": old}, check=True)
        with running_replica(new) as renewed:
            for connector in connectors:
                assert tool_names(replace(connector, url=connector.url.replace(portico.url, renewed.url))) == ["whoami"]
        # The audit at the end has the old key.
        back = {**portico.env, "PORTICO_PREVIOUS_SECRET_KEY": new["PORTICO_SECRET_KEY"]}
        subprocess.run([binary(back), "rotate-secret-key"], env=back, check=True)
