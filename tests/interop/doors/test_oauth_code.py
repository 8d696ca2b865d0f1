"""The authorization code flow, its sessions, and clients that describe themselves in a document."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode, urlsplit

import httpx2
import mcp
import pytest
from authlib.integrations.base_client import OAuthError
from mcp.client.oauth import BrowserAuth, RegisteredClient, ServerSettings, issuer_hash
from mcp.client.streamable_http import streamable_http_client

from harness.loopback import http_server
from harness.management import Api
from harness.portico import running_replica
from harness.postgres import execute
from harness.processes import PATIENCE_SECONDS
from support.oauth_clients import CALLBACK, Client, Member, at, query_of, refused, sending, token_url


@pytest.fixture(scope="module")
def other(portico):
    with running_replica(portico.env) as replica:
        yield replica


@pytest.fixture(scope="module")
def ann(portico, module_org):
    return Member.join(portico, module_org)


@pytest.fixture
def agent(module_org):
    return module_org.expose("Echo", {"kind": "echo"}, mcp=True)


@pytest.fixture
def client(portico, module_org, agent):
    return Client(portico, module_org, agent.key_id)


@pytest.fixture
def published():
    """A URL, and the document that it serves. Its `status` is that of the answer."""
    document = {}
    with http_server(lambda exchange: exchange.reply(document.get("status", 200), document)) as url:
        yield f"{url}/client.json", document


def preview(portico, api, request):
    root = Api(f"{portico.url}/api/v1", api.token)
    return root.call("POST", "/oauth/authorize/preview", {"query": urlsplit(request).query})


def assert_ended(caller, client, token):
    assert sending(caller) == 401
    with pytest.raises(OAuthError, match="invalid_grant"):
        client.refresh(token)


@pytest.mark.parametrize("public", [False, True])
def test_a_member_consents_and_the_client_calls(http, portico, other, module_org, ann, agent, public):
    client = Client(portico, module_org, agent.key_id, public=public)
    request = client.request()

    assert http.get(request).headers["location"] == f"{portico.url}/#/consent?{urlsplit(request).query}"
    shown = preview(portico, ann.api, request)
    assert [(each["client_name"], each["agents"]) for each in shown["choices"]] == [("Assistant", ["Echo"])]
    common = {"state": "a state & more", "iss": portico.url}
    assert query_of(shown["refusal_url"]).items() >= (common | {"error": "access_denied"}).items()
    assert query_of(client.consent(ann.api)).items() >= common.items()
    assert sending(at(http, other, agent, client.authorize(ann.api))) == "ok"
    assert (client.secret is None) == public
    assert "client_secret" not in module_org.api.call("GET", f"/oauth-clients/{client.id}")


def test_the_mcp_client_completes_the_flow_on_a_port_of_its_choice(http, portico, module_org, ann, agent):
    url = f"{agent.endpoint_url}/mcp"
    callback = f"http://127.0.0.1/{issuer_hash(portico.url)}/callback"
    client = Client(portico, module_org, agent.key_id, public=True, redirect_uris=[callback])
    settings = ServerSettings(client=RegisteredClient(issuer=portico.url, client_id=client.client_id))

    def browse(start):
        console = http.get(http.get(start).headers["location"]).headers["location"]
        http.get(ann.api.call("POST", "/oauth-consents", {"query": console.partition("?")[2]})["url"])

    async def call(browser):
        async def open_url(start):
            browser.submit(browse, start)

        auth = BrowserAuth("Host", server_settings={url: settings}, open_url=open_url)
        async with (
            asyncio.timeout(PATIENCE_SECONDS),
            httpx2.AsyncClient(auth=auth, timeout=PATIENCE_SECONDS, trust_env=False) as authorized,
            mcp.Client(streamable_http_client(url, http_client=authorized)) as host,
        ):
            return await host.call_tool(agent.slug, {"message": "Hello"})

    with ThreadPoolExecutor() as browser:
        assert asyncio.run(call(browser)).content[0].text == "Hello"


def test_a_redirect_uri_matches_exactly_but_for_a_loopback_port(http, portico, module_org, ann, agent):
    uris = [CALLBACK, "http://localhost/back", "http://127.0.0.1:33418/", "app.example:/back"]
    client = Client(portico, module_org, agent.key_id, redirect_uris=uris)

    for uri in [*uris, "http://localhost:5000/back", "http://127.0.0.1:60005/"]:
        assert client.consent(ann.api, redirect_uri=uri).startswith(f"{uri}?code=")
    for uri in [
        *(CALLBACK + more for more in ("/", "?a=b", "#a", "/../callback")),
        *("https://app.example:8443/callback", "https://APP.example/callback", "http://app.example/callback"),
        *("http://localhost:5000/other", "http://127.0.0.1:5000/back", "http://localhost:1@app.example/back", None),
    ]:
        request = client.request(uri)
        assert (http.get(request).status_code, uri) == (400, uri)
        assert "redirect_uri" in refused(ann.api, "POST", "/oauth-consents", {"query": urlsplit(request).query}).body


def test_only_an_admin_registers_a_client_and_only_a_sound_one(module_org, org, ann, agent, published):
    url, _ = published
    good = {"name": "Assistant", "key_id": agent.key_id, "redirect_uris": [CALLBACK]}
    uris = ["javascript:alert(1)", "http://app.example/", f"{CALLBACK}#a", "https://me@app.example/", "/callback"]
    documents = [url.removesuffix("client.json"), f"{url}#a", f"{url}/../other.json", f"{url}é"]

    assert refused(ann.api, "POST", "/oauth-clients", good).status == 403
    assert "key_id" in refused(org.api, "POST", "/oauth-clients", good).body
    for change in [{"redirect_uris": []}, {"metadata_url": url}, *({"redirect_uris": [uri]} for uri in uris)]:
        assert "redirect_uris" in refused(module_org.api, "POST", "/oauth-clients", good | change).body
    for document in documents:
        change = {"metadata_url": document, "redirect_uris": []}
        assert "metadata_url" in refused(module_org.api, "POST", "/oauth-clients", good | change).body


def test_a_bad_request_gets_no_code(portico, ann, client):
    for change, error in [
        ({"code_challenge": ""}, "invalid_request"),
        ({"code_challenge": "short"}, "invalid_request"),
        ({"code_challenge_method": "plain"}, "invalid_request"),
        ({"code_challenge_method": ""}, "invalid_request"),
        ({"response_type": "token"}, "unsupported_response_type"),
        ({"resource": "https://elsewhere.example"}, "invalid_target"),
    ]:
        query = urlencode(query_of(client.request()) | change)
        shown = preview(portico, ann.api, f"?{query}")
        assert (shown["choices"], query_of(shown["refusal_url"])["error"]) == ([], error)
        assert refused(ann.api, "POST", "/oauth-consents", {"query": query}).status == 400


def test_a_code_works_once_for_its_own_client_and_verifier(http, portico, other, module_org, ann, agent, client):
    rival = Client(portico, module_org, agent.key_id)
    code = query_of(client.consent(ann.api))["code"]
    for change, error in [
        ({"code_verifier": rival.verifier}, "invalid_grant"),
        ({"code_verifier": ""}, "invalid_request"),
        ({"redirect_uri": f"{CALLBACK}/"}, "invalid_grant"),
        ({"client_id": rival.client_id, "client_secret": rival.secret}, "invalid_grant"),
        ({"client_secret": rival.secret}, "invalid_client"),
        ({"client_secret": ""}, "invalid_client"),
        ({"grant_type": "client_credentials"}, "invalid_client"),
    ]:
        assert client.redeem(http, code, **change) == error, change
    token = client.redeem(http, code)
    caller = at(http, other, agent, token)

    # Somebody who has only seen the code cannot end the session with it.
    assert client.redeem(http, code, code_verifier=rival.verifier) == "invalid_grant"
    assert sending(caller) == "ok"
    assert client.redeem(http, code) == "invalid_grant"
    assert_ended(caller, client, token)


def test_a_refresh_token_that_is_used_again_ends_its_session_everywhere(http, other, module_org, ann, agent, client):
    apart, first = client.authorize(ann.api), client.authorize(ann.api)
    second = client.refresh(first)
    caller = at(http, other, agent, second)
    assert sending(caller) == "ok"

    with pytest.raises(OAuthError, match="invalid_grant"):
        client.refresh(first)

    assert_ended(caller, client, second)
    assert sending(at(http, other, agent, apart)) == "ok"
    assert module_org.api.call("GET", "/audit")["items"][0]["detail"] == {"client": client.id, "why": "reused"}


def test_only_one_of_several_refreshes_at_once_succeeds(http, portico, other, ann, client):
    form = {"grant_type": "refresh_token", "refresh_token": client.authorize(ann.api)["refresh_token"]}

    def refresh(replica):
        return http.post(token_url(replica), data=form, auth=(client.client_id, client.secret)).status_code

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(refresh, [portico, other] * 3)).count(200) == 1


def test_a_session_keeps_its_audience(http, portico, ann, agent, client):
    token = client.authorize(ann.api, resource=f"{agent.endpoint_url}/mcp")

    with pytest.raises(OAuthError, match="invalid_target"):
        client.refresh(token, resource=agent.endpoint_url)
    assert sending(at(http, portico, agent, client.refresh(token, resource=portico.url))) == 401


@pytest.mark.parametrize("kind", ["access_token", "refresh_token"])
def test_a_client_revokes_only_its_own_tokens(http, portico, other, module_org, ann, agent, client, kind):
    rival, token = Client(portico, module_org, agent.key_id), client.authorize(ann.api)
    caller = at(http, other, agent, token)

    with pytest.raises(OAuthError, match="invalid_grant"):
        rival.refresh(token)
    assert rival.revoke(token[kind]).status_code == client.revoke("unknown").status_code == 200
    assert sending(caller) == "ok"
    assert client.revoke(token[kind]).status_code == 200
    assert_ended(caller, client, token)


def test_codes_and_sessions_expire(http, portico, ann, client):
    code, token = query_of(client.consent(ann.api))["code"], client.authorize(ann.api)
    age = "UPDATE oauth_session SET expires_at = expires_at - interval :'by'"

    execute(portico.database_url, age, by="6 minutes")
    assert client.redeem(http, code) == "invalid_grant"
    token = client.refresh(token)
    execute(portico.database_url, age, by="31 days")
    with pytest.raises(OAuthError, match="invalid_grant"):
        client.refresh(token)


def test_the_oldest_of_too_many_sessions_ends(http, other, ann, agent, client, portico):
    token = client.authorize(ann.api)
    caller = at(http, other, agent, token)
    copy = """
        INSERT INTO oauth_session
            (id, consent_id, code_hash, code_challenge, redirect_uri, by_sso, created_at, expires_at)
        SELECT gen_random_uuid(), id, uuid_send(gen_random_uuid()), '', '', false, now(), now() + interval '31 days'
        FROM oauth_consent, generate_series(1, 49) WHERE client_id = :'client'"""
    execute(portico.database_url, copy, client=client.id)
    assert sending(caller) == "ok"

    client.consent(ann.api)

    assert_ended(caller, client, token)


def test_a_new_secret_replaces_the_old_and_keeps_the_sessions(module_org, ann, client):
    token = client.authorize(ann.api)
    secret = module_org.api.call("POST", f"/oauth-clients/{client.id}/rotate")["client_secret"]

    with pytest.raises(OAuthError, match="invalid_client"):
        client.refresh(token)
    client.secret = secret
    client.refresh(token)


def test_a_document_must_be_bound_and_sound_and_its_failure_is_not_kept(http, portico, module_org, agent, published):
    url, document = published
    good = {"client_id": url, "redirect_uris": [CALLBACK, "javascript:alert(1)"]}
    assert "not registered" in http.get(f"{portico.url}/api/v1/oauth/authorize", params={"client_id": url}).text
    client = Client(portico, module_org, agent.key_id, metadata_url=url)

    for served, cause in [
        ({"status": 503}, "HTTP 503"),
        (good | {"status": 203}, "HTTP 203"),
        (good | {"client_id": f"{url}/"}, "not its own URL"),
        (good | {"redirect_uris": CALLBACK}, "not the document"),
        (good | {"client_secret": "open"}, "client_secret"),
        (good | {"token_endpoint_auth_method": "private_key_jwt"}, "token_endpoint_auth_method"),
        (good, ""),
    ]:
        document.clear()
        document.update(served)
        reply = http.get(client.request())
        assert (reply.status_code, cause in reply.text) == (400 if cause else 303, True), reply.text
    for uri in ("javascript:alert(1)", "https://other.example/"):
        assert http.get(client.request(uri)).status_code == 400


def test_two_organizations_bind_one_document(http, portico, module_org, org, ann, agent, echo_agent, published):
    url, document = published
    document.update(client_id=url, client_name="Host", redirect_uris=[CALLBACK], token_endpoint_auth_method="none")
    ours = Client(portico, module_org, agent.key_id, metadata_url=url)
    assert preview(portico, org.api, ours.request())["choices"] == []
    assert refused(org.api, "POST", "/oauth-consents", {"query": urlsplit(ours.request()).query}).status == 404
    theirs = Client(portico, org, echo_agent.key_id, metadata_url=url)
    our_token, their_token = ours.authorize(ann.api), theirs.authorize(org.api)

    assert [each["org_id"] for each in preview(portico, ann.api, ours.request())["choices"]] == [module_org.id]
    assert preview(portico, ann.api, ours.request(resource=echo_agent.endpoint_url))["choices"] == []
    assert [sending(at(http, portico, each, our_token)) for each in (agent, echo_agent)] == ["ok", 404]
    assert [sending(at(http, portico, each, their_token)) for each in (agent, echo_agent)] == [404, "ok"]
    (consent,) = org.api.call("GET", "/oauth-consents")["items"]
    for path in (f"/oauth-consents/{consent['id']}", f"/oauth-clients/{theirs.id}"):
        assert refused(module_org.api, "DELETE", path).status == 404

    org.api.call("DELETE", f"/oauth-clients/{theirs.id}")

    assert_ended(at(http, portico, echo_agent, their_token), theirs, their_token)
    assert sending(at(http, portico, agent, ours.refresh(our_token))) == "ok"
