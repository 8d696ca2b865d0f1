"""Members who call through an OAuth client: their own tasks, their key's limits, and all that ends their access."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import jwt
import pytest
from authlib.integrations.base_client import OAuthError
from cryptography.hazmat.primitives.asymmetric import ec

from harness.loopback import http_server
from harness.management import DEFAULT_RUN_MICROS, Api
from harness.portico import audit, running_replica
from harness.postgres import execute
from harness.processes import PATIENCE_SECONDS
from harness.wire import request, rpc
from support.oauth_clients import Client, Member, at, query_of, refused, sending
from support.tasks import WORKING, answer, state


@pytest.fixture(scope="module")
def other(portico):
    with running_replica(portico.env) as replica:
        yield replica


@pytest.fixture(scope="module")
def ann(portico, module_org):
    return Member.join(portico, module_org)


@pytest.fixture
def agent(module_org):
    return module_org.expose("Echo", {"kind": "echo"})


@pytest.fixture
def slow_agent(module_org, model):
    runtime = {"kind": "llm", "provider": module_org.add_provider("openai", model.base_url), "model": "scripted"}
    return module_org.expose("Slow", runtime)


@pytest.fixture
def three_callers(http, portico, module_org, ann):
    """A member, the owner through another client, and the key itself, under a grant with these limits."""

    def make(agent, **limits):
        module_org.api.call("PUT", f"/agents/{agent.slug}/grants/{agent.key_id}", limits)
        tokens = [Client(portico, module_org, agent.key_id).authorize(api) for api in (ann.api, module_org.api)]
        return [at(http, portico, agent, token) for token in (*tokens, agent.key)]

    return make


def consents(api, client):
    return [each for each in api.call("GET", "/oauth-consents")["items"] if each["client"] == client.id]


def test_each_members_tasks_and_webhook_secret_are_their_own(http, agent, three_callers):
    callers = three_callers(agent)
    tasks = [caller.send("Hello", contextId="same", messageId="same")["id"] for caller in callers]

    for caller, own in zip(callers, tasks, strict=True):
        assert [task["id"] for task in caller.call("ListTasks", contextId="same")["tasks"]] == [own]
        assert [caller.error("GetTask", id=task)[1] for task in tasks if task != own] == [-32001] * 2
    secrets = [http.get(f"{each.url}/webhook-secret", headers=each.headers).raise_for_status() for each in callers]
    assert len({secret.text for secret in secrets}) == 3


def test_a_member_gets_the_keys_grants_and_not_its_scopes(http, portico, module_org, ann, agent):
    key = module_org.api.call("POST", "/keys", {"name": "Wide", "scopes": ["coordinate"]})
    caller = at(http, portico, agent, Client(portico, module_org, key["id"]).authorize(ann.api))
    assert sending(caller) == 404

    module_org.api.call("PUT", f"/agents/{agent.slug}/grants/{key['id']}", {})

    assert sending(caller) == "ok"
    listing = {"jsonrpc": "2.0", "id": 1, "method": "list_agents"}
    assert http.post(f"{portico.url}/api/a2a/rpc", json=listing, headers=caller.headers).status_code == 403
    assert f"Assistant for {ann.email}" in str(module_org.usage("caller"))


def test_the_rate_limit_is_shared(agent, three_callers):
    assert [sending(caller) for caller in three_callers(agent, rate_limit=2)] == ["ok", "ok", 429]


def test_the_task_limit_is_shared(slow_agent, three_callers):
    first, *rest = three_callers(slow_agent, max_tasks=1)
    task = first.send("Wait", immediately=True)

    assert [sending(caller) for caller in rest] == [429, 429]
    first.call("CancelTask", id=task["id"])


def test_the_budget_is_shared_by_calls_at_once_and_audited(http, portico, other, module_org, agent, three_callers):
    callers = three_callers(agent, monthly_budget_micros=8 * DEFAULT_RUN_MICROS, max_tasks=100)
    assert [sending(caller) for caller in callers] == ["ok"] * 3
    callers += [at(http, other, agent, caller.key) for caller in callers]

    with ThreadPoolExecutor(18) as pool:
        assert Counter(pool.map(sending, callers * 3)) == {"ok": 5, "budget": 13}

    grant = module_org.api.call("GET", f"/agents/{agent.slug}/grants/{agent.key_id}")
    assert grant["spent_micros"] == 8 * DEFAULT_RUN_MICROS
    audit(portico.env)
    tamper = "UPDATE shared_spend SET cost_micros = cost_micros + :by WHERE quota_id = :'key'"
    execute(portico.database_url, tamper, by=1, key=agent.key_id)
    with pytest.raises(RuntimeError, match=f"the spend under budget {agent.key_id} differs"):
        audit(portico.env)
    execute(portico.database_url, tamper, by=-1, key=agent.key_id)


def test_admins_see_every_consent_and_a_member_their_own(http, portico, module_org, ann, agent):
    client = Client(portico, module_org, agent.key_id)
    client.authorize(module_org.api)
    task = at(http, portico, agent, client.authorize(ann.api)).send("Mine")

    hers, owners = consents(module_org.api, client)
    assert (hers["email"], hers["client_name"], bool(hers["last_used_at"])) == (ann.email, "Assistant", True)
    assert consents(ann.api, client) == [hers]
    assert refused(ann.api, "DELETE", f"/oauth-consents/{owners['id']}").status == 404
    ann.api.call("DELETE", f"/oauth-consents/{hers['id']}")
    assert consents(module_org.api, client) == [owners]
    assert answer(at(http, portico, agent, client.authorize(ann.api)).task(task["id"])) == "Mine"


@pytest.mark.parametrize("what", ["consent", "client", "member", "role", "grant", "key", "erasure"])
def test_a_removal_cancels_the_tasks_and_ends_the_tokens(
    http, portico, other, module_org, ann, slow_agent, model, what
):
    member = Member.join(portico, module_org) if what in ("member", "role", "erasure") else ann
    client = Client(portico, module_org, slow_agent.key_id)
    caller = at(http, other, slow_agent, client.authorize(member.api))
    task, run = caller.send("Wait", immediately=True), model.next_call()
    (consent,) = consents(module_org.api, client)
    bystander = at(http, other, slow_agent, Client(portico, module_org, slow_agent.key_id).authorize(module_org.api))
    theirs = bystander.send("Wait", immediately=True)

    module_org.api.call(
        *{
            "consent": ("DELETE", f"/oauth-consents/{consent['id']}"),
            "client": ("DELETE", f"/oauth-clients/{client.id}"),
            "member": ("DELETE", f"/members/{member.id}"),
            "role": ("PATCH", f"/members/{member.id}", {"role": "finance"}),
            "grant": ("DELETE", f"/agents/{slow_agent.slug}/grants/{slow_agent.key_id}"),
            "key": ("DELETE", f"/keys/{slow_agent.key_id}"),
            "erasure": ("POST", f"/callers/{consent['caller']}/erase"),
        }[what]
    )

    assert sending(caller) == (404 if what == "grant" else 401)
    assert run.closed.wait(PATIENCE_SECONDS)
    assert module_org.api.call("GET", f"/tasks/{task['id']}")["state"] == "canceled"
    assert bool(consents(module_org.api, client)) == (what == "grant")
    if what not in ("grant", "key"):
        assert state(bystander.task(theirs["id"])) == WORKING
        bystander.call("CancelTask", id=theirs["id"])


def test_the_end_of_a_session_closes_its_streams_and_keeps_its_tasks(http, portico, other, module_org, ann, slow_agent):
    client = Client(portico, module_org, slow_agent.key_id)
    token = client.authorize(ann.api)
    caller = at(http, other, slow_agent, token)
    task = caller.send("Wait", immediately=True)

    with request(caller.url, caller.key, rpc("SubscribeToTask", {"id": task["id"]})) as stream:
        assert stream.headers["content-type"].startswith("text/event-stream")
        client.revoke(token["refresh_token"])
        stream.read()

    again = at(http, other, slow_agent, client.authorize(ann.api))
    assert state(again.task(task["id"])) == WORKING
    again.call("CancelTask", id=task["id"])


def test_an_inactive_key_holds_its_members_back(http, portico, module_org, ann, agent):
    client = Client(portico, module_org, agent.key_id)
    token = client.authorize(ann.api)
    assert sending(at(http, portico, agent, token)) == "ok"

    module_org.api.call("PATCH", f"/keys/{agent.key_id}", {"active": False})
    assert sending(at(http, portico, agent, token)) == 401
    with pytest.raises(OAuthError, match="inactive"):
        client.refresh(token)

    module_org.api.call("PATCH", f"/keys/{agent.key_id}", {"active": True})
    assert sending(at(http, portico, agent, client.refresh(token))) == "ok"


def test_a_new_password_ends_the_members_sessions(http, portico, other, module_org, ann, agent):
    client = Client(portico, module_org, agent.key_id)
    callers = [at(http, other, agent, client.authorize(api)) for api in (ann.api, module_org.api)]
    assert [sending(caller) for caller in callers] == ["ok", "ok"]

    ann.root.call("POST", "/auth/password", {"current_password": ann.password, "new_password": ann.password[::-1]})

    assert [sending(caller) for caller in callers] == [401, "ok"]


@pytest.fixture
def provider():
    """What an OpenID provider serves, by path."""
    pages = {}
    with http_server(lambda exchange: exchange.reply(200, pages[exchange.path])) as url:
        endpoints = {"authorization_endpoint": url, "token_endpoint": f"{url}/token", "jwks_uri": f"{url}/keys"}
        pages["/.well-known/openid-configuration"] = {"issuer": url, **endpoints}
        yield url, pages


def test_sessions_follow_the_organizations_single_sign_on(http, portico, org, echo_agent, provider):
    issuer, pages = provider
    settings = {"issuer": issuer, "client_id": "portico", "client_secret": "not-a-real-secret"}
    org.api.call("PUT", "/sso", settings)
    sso = Api(f"{portico.url}/api/v1/auth/sso/{org.id}", org.api.token)
    started, key = sso.call("POST", "/start", {"link": True}), ec.generate_private_key(ec.SECP256R1())
    asked = query_of(started["url"])
    claims = {"iss": issuer, "aud": "portico", "sub": "owner", "nonce": asked["nonce"], "exp": int(time.time()) + 3600}
    pages["/keys"] = {"keys": [jwt.algorithms.ECAlgorithm.to_jwk(key.public_key(), as_dict=True) | {"kid": "only"}]}
    id_token = jwt.encode(claims, key, "ES256", {"kid": "only"})
    pages["/token"] = {"access_token": "a", "token_type": "Bearer", "id_token": id_token}
    finish = {"flow": started["flow"], "state": asked["state"], "code": "a"}
    by_sso = Api(org.api.url, sso.call("POST", "/finish", finish)["token"])
    client = Client(portico, org, echo_agent.key_id)
    callers = [at(http, portico, echo_agent, client.authorize(api)) for api in (org.api, by_sso)]
    assert [sending(caller) for caller in callers] == ["ok", "ok"]

    by_sso.call("PUT", "/sso", settings | {"required": True})
    assert [sending(caller) for caller in callers] == [401, "ok"]
    assert (
        "sso_required" in refused(org.api, "POST", "/oauth-consents", {"query": urlsplit(client.request()).query}).body
    )

    by_sso.call("DELETE", "/sso")
    assert [sending(caller) for caller in callers] == [401, 401]
