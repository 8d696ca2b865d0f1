"""Client credentials, and how a client finds the authorization server."""

import asyncio
import json
import os
import subprocess
from dataclasses import replace

import httpx2
import pytest
from a2a.client.card_resolver import parse_agent_card
from authlib.integrations.base_client import OAuthError
from authlib.oauth2.rfc8414 import AuthorizationServerMetadata
from mcp import Client
from mcp.client.oauth import ClientCredentialsAuth
from mcp.client.streamable_http import streamable_http_client

from harness.portico import running_replica
from harness.processes import PATIENCE_SECONDS, free_port
from support import oauth_clients
from support.oauth_clients import at, authlib_client, sending, token_url
from support.tasks import answer


@pytest.fixture(scope="module")
def portico_settings():
    return {"PORTICO_GRPC_LISTEN": f"127.0.0.1:{free_port()}"}


@pytest.fixture(scope="module")
def other(portico):
    with running_replica({**portico.env, "PORTICO_GRPC_LISTEN": f"127.0.0.1:{free_port()}"}) as replica:
        yield replica


@pytest.fixture
def agent(module_org):
    return module_org.expose("Echo", {"kind": "echo"}, mcp=True, openai=True)


def fetch(portico, agent, method="client_secret_basic", **params):
    with authlib_client(agent.key_id, agent.key, token_endpoint_auth_method=method) as client:
        return client.fetch_token(token_url(portico), grant_type="client_credentials", **params)


@pytest.mark.parametrize("method", ["client_secret_basic", "client_secret_post"])
def test_a_token_is_the_same_caller_as_its_key(http, portico, other, agent, method):
    token = fetch(portico, agent, method, scope="agents unknown")
    by_key, by_token = at(http, portico, agent, agent.key), at(http, other, agent, token)

    assert (token["token_type"], token["expires_in"], token["scope"]) == ("Bearer", 900, "agents")
    assert "refresh_token" not in token
    assert answer(by_token.task(by_key.send("One")["id"])) == "One"
    assert answer(by_key.task(by_token.send("Two")["id"])) == "Two"


@pytest.mark.parametrize(
    "change", [("DELETE", "", None), ("PATCH", "", {"active": False}), ("POST", "/rotate", {"overlap": "0"})]
)
def test_a_token_ends_with_its_key_on_a_replica_that_has_cached_it(http, portico, other, module_org, agent, change):
    caller = at(http, other, agent, fetch(portico, agent))
    assert sending(caller) == "ok"

    module_org.api.call(change[0], f"/keys/{agent.key_id}{change[1]}", change[2])

    assert sending(caller) == 401
    with pytest.raises(OAuthError, match="invalid_client"):
        fetch(portico, agent)


def test_a_token_lasts_through_its_secrets_overlap(http, portico, module_org, agent):
    old = fetch(portico, agent)
    rotated = module_org.api.call("POST", f"/keys/{agent.key_id}/rotate", {"overlap": "1h"})

    for token in (old, fetch(portico, replace(agent, key=rotated["key"]))):
        assert sending(at(http, portico, agent, token)) == "ok"


@pytest.mark.parametrize("grant", ["client_credentials", "authorization_code"])
def test_a_token_opens_only_its_audience(http, portico, module_org, agent, grant):
    second = module_org.expose("Second", {"kind": "echo"}, mcp=True, openai=True)
    module_org.api.call("PUT", f"/agents/{second.slug}/grants/{agent.key_id}", {})
    api = f"{portico.url}/api/v1"
    tools = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    call = tools | {"method": "tools/call", "params": {"name": agent.slug, "arguments": {"message": "Hello"}}}
    chat = {"model": agent.slug, "messages": [{"role": "user", "content": "Hello"}]}
    doors = {
        "a2a": (f"{agent.endpoint_url}/tasks", None),
        "second a2a": (f"{second.endpoint_url}/tasks", None),
        "directory": (f"{api}/a2a/agents", None),
        "all mcp": (f"{api}/mcp", call),
        "mcp": (f"{agent.endpoint_url}/mcp", call),
        "second mcp": (f"{second.endpoint_url}/mcp", tools),
        "models": (f"{api}/openai/models", None),
        "chat": (f"{api}/openai/chat/completions", chat),
        "own chat": (f"{agent.endpoint_url}/openai/chat/completions", chat),
        "second models": (f"{second.endpoint_url}/openai/models", None),
    }
    client = oauth_clients.Client(portico, module_org, agent.key_id)
    for resource, expected in {
        "": doors,
        f"{portico.url}/": doors,
        agent.endpoint_url: ["a2a"],
        f"{agent.endpoint_url}/mcp": ["mcp"],
        f"{api}/mcp": ["all mcp", "mcp", "second mcp"],
        f"{api}/openai/": ["models", "chat", "own chat", "second models"],
        f"{agent.endpoint_url}/openai": ["own chat"],
    }.items():
        if grant == "client_credentials":
            token = fetch(portico, agent, resource=resource)
        else:
            token = client.authorize(module_org.api, resource=resource)
        headers = {"Authorization": f"Bearer {token['access_token']}", "Accept": "application/json, text/event-stream"}
        for name, (url, body) in doors.items():
            reply = http.request("POST" if body else "GET", url, json=body, headers=headers)
            assert reply.status_code == (200 if name in expected else 401), (resource, name)
            if name not in expected:
                assert 'error="invalid_token"' in reply.headers["www-authenticate"]
            elif body in (call, chat):
                assert '"Hello"' in reply.text
        assert http.get(f"{api}/orgs", headers=headers).status_code == 401


def test_the_token_endpoint_names_what_is_wrong(http, portico, module_org, agent):
    token = fetch(portico, agent)["access_token"]
    good = {"grant_type": "client_credentials", "client_id": agent.key_id, "client_secret": agent.key}
    for change, status, error in [
        ({}, 200, None),
        ({"client_secret": token}, 401, "invalid_client"),
        ({"client_secret": ""}, 401, "invalid_client"),
        ({"client_secret": agent.key + "x"}, 401, "invalid_client"),
        ({"client_id": module_org.id}, 401, "invalid_client"),
        ({"client_id": "a\0b"}, 400, "invalid_request"),
        ({"grant_type": ""}, 400, "invalid_request"),
        ({"grant_type": ["client_credentials"] * 2}, 400, "invalid_request"),
        ({"grant_type": "password"}, 400, "unsupported_grant_type"),
        ({"scope": "x" * 33_000}, 400, "invalid_request"),
        ({"resource": "https://elsewhere.example/api/v1/mcp"}, 400, "invalid_target"),
        ({"resource": f"{portico.url}/api/v1/mcp#x"}, 400, "invalid_target"),
        ({"resource": f"{portico.url}/api/v1/orgs"}, 400, "invalid_target"),
        ({"resource": [portico.url, agent.endpoint_url]}, 400, "invalid_target"),
    ]:
        reply = http.post(token_url(portico), data=good | change)
        assert (reply.status_code, reply.json().get("error")) == (status, error), change
        assert reply.headers["cache-control"] == "no-store"

    pair = (agent.key_id, agent.key)
    assert http.post(token_url(portico), data=good, auth=pair).json()["error"] == "invalid_request"
    revoked = http.post(f"{portico.url}/api/v1/oauth/revoke", data={"token": token}, auth=pair)
    assert revoked.json()["error"] == "unsupported_token_type"
    assert sending(at(http, portico, agent, token[:20] + token[:19:-1])) == 401


def test_a_401_leads_to_both_metadata_documents(http, portico, agent, monkeypatch):
    # It does not tell whether an agent exists.
    for path in ("/api/v1/mcp", f"/api/v1/a2a/agents/{agent.slug}/mcp", "/api/v1/a2a/agents/nobody/mcp"):
        url = f"{portico.url}/.well-known/oauth-protected-resource{path}"
        assert f'resource_metadata="{url}"' in http.post(portico.url + path, json={}).headers["www-authenticate"]
        resource = http.get(url).json()
        assert (resource["resource"], resource["authorization_servers"]) == (portico.url + path, [portico.url])
    assert http.get(f"{portico.url}/.well-known/oauth-protected-resource").json()["resource"] == portico.url
    assert http.get(f"{portico.url}/.well-known/oauth-protected-resource/api/v1/orgs").status_code == 404

    reply = http.get(f"{portico.url}/.well-known/oauth-authorization-server", headers={"Origin": "https://app.example"})
    server = AuthorizationServerMetadata(reply.json())
    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
    server.validate()
    assert "access-control-allow-origin" in reply.headers
    assert (server["issuer"], server["token_endpoint"]) == (portico.url, token_url(portico))
    assert server["code_challenge_methods_supported"] == ["S256"]


def test_the_mcp_client_gets_its_own_token(portico, agent):
    url = f"{portico.url}/api/v1/mcp"
    auth = ClientCredentialsAuth(url, issuer=portico.url, client_id=agent.key_id, client_secret=agent.key, scopes=[])

    async def call():
        async with (
            httpx2.AsyncClient(auth=auth, timeout=PATIENCE_SECONDS, trust_env=False) as http,
            Client(streamable_http_client(url, http_client=http)) as client,
        ):
            return await client.call_tool(agent.slug, {"message": "Hello"})

    assert asyncio.run(call()).content[0].text == "Hello"


def test_both_python_sdks_read_the_cards_flows(http, portico, agent):
    card = http.get(agent.card_url).json()
    read_0_3 = "import sys, a2a.types as t; print(t.AgentCard.model_validate_json(sys.stdin.read()).model_dump_json())"
    old = subprocess.check_output([os.environ["INTEROP_PYTHON_0_3"], "-c", read_0_3], input=json.dumps(card), text=True)
    old_schemes = json.loads(old)["securitySchemes"]
    schemes = parse_agent_card(card).security_schemes

    code = schemes["authorizationCode"].oauth2_security_scheme.flows.authorization_code
    assert (code.authorization_url, code.pkce_required) == (f"{portico.url}/api/v1/oauth/authorize", True)
    assert schemes["clientCredentials"].oauth2_security_scheme.flows.client_credentials.token_url == token_url(portico)
    for name in ("authorizationCode", "clientCredentials"):
        assert old_schemes[name]["flows"][name]["tokenUrl"] == token_url(portico)


@pytest.mark.parametrize("sdk", ["python", "javascript"])
def test_a_token_gets_a_card_over_grpc_that_has_the_flows_and_verifies(http, connect_with, portico, agent, sdk):
    caller = connect_with(sdk, replace(agent, key=fetch(portico, agent)["access_token"]), binding="GRPC")

    card = caller.verified_card(http.get(f"{portico.url}/.well-known/jwks.json").json(), extended=True)

    served = http.get(agent.card_url).json()["securitySchemes"]
    for name in ("authorizationCode", "clientCredentials"):
        assert card["securitySchemes"][name]["oauth2SecurityScheme"] == served[name]["oauth2SecurityScheme"]
