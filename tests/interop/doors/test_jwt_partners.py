"""A service that calls with its users' JWTs is held to some agents, a scope and a budget."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ed25519, rsa

from harness.loopback import http_server
from harness.management import DEFAULT_RUN_MICROS
from harness.portico import running_replica
from harness.processes import PATIENCE_SECONDS
from support.mcp_door import Wire
from support.oauth_clients import at, refused, sending
from support.openai_door import Chat, user
from support.tasks import WORKING, reason, state

ISSUER = "https://id.example.com"
FREE_TOKENS = {"default_model": {"input_micros_per_mtok": 0, "output_micros_per_mtok": 0}, "models": {}}
KEYS = {"rsa": rsa.generate_private_key(65537, 2048), "ed": ed25519.Ed25519PrivateKey.generate()}


@pytest.fixture(scope="module")
def other(portico):
    with running_replica(portico.env) as replica:
        yield replica


@pytest.fixture(scope="module")
def jwks_url():
    writers = {"rsa": jwt.algorithms.RSAAlgorithm, "ed": jwt.algorithms.OKPAlgorithm}
    keys = [writers[kid].to_jwk(key.public_key(), as_dict=True) | {"kid": kid} for kid, key in KEYS.items()]
    with http_server(lambda exchange: exchange.reply(200, {"keys": keys})) as url:
        yield f"{url}/keys"


@pytest.fixture
def channel(jwks_url, request):
    """The settings that trust the issuer, and one partner. Each test has a partner of its own, named after it."""

    def settings(issuer=None, **partner):
        trusted = {"name": "Company", "issuer": ISSUER, "jwks_url": jwks_url, "audience": "portico", **(issuer or {})}
        allowed = {"name": "Partner", "issuer": "Company", "actor_sub": request.node.name, **partner}
        return {"enabled": True, "config": {"trusted_issuers": [trusted], "allowed_agents": [allowed]}}

    return settings


@pytest.fixture
def trust(module_org, channel):
    return lambda issuer=None, **partner: module_org.api.call("PUT", "/channels/a2a", channel(issuer, **partner))


@pytest.fixture
def token(request):
    def sign(subject="ann", algorithm="RS256", kid=None, **changes):
        claims = {"iss": ISSUER, "aud": "portico", "sub": subject, "act": {"sub": request.node.name}}
        claims |= {"exp": int(time.time()) + 3600, **changes}
        own = "ed" if algorithm == "EdDSA" else "rsa"
        given = {name: value for name, value in claims.items() if value is not None}
        return jwt.encode(given, KEYS[own], algorithm, {"kid": kid or own})

    return sign


@pytest.fixture(scope="module")
def agents(module_org):
    return [module_org.expose(name, {"kind": "echo"}, allow_jwt=True) for name in ("One", "Two")]


@pytest.fixture
def parent(module_org, model, agents):
    runtime = {"kind": "llm", "provider": module_org.add_provider("openai", model.base_url), "model": "scripted"}
    return module_org.expose("Parent", runtime | {"sub_agents": [agents[0].slug]}, allow_jwt=True)


def check(org, token):
    return org.api.call("POST", "/channels/a2a/check", {"token": token})


def test_a_partner_reaches_only_its_agents(http, other, module_org, echo_agent, agents, channel, trust, token):
    callers = [at(http, other, agent, token()) for agent in agents]
    trust()
    assert [sending(caller) for caller in callers] == ["ok", "ok"]

    trust(agents=[agents[0].slug])
    assert [sending(caller) for caller in callers] == ["ok", 404]
    assert callers[1].post("ListTasks").status_code == 404

    trust(agents=[])
    assert [sending(caller) for caller in callers] == [404, 404]
    assert not check(module_org, token())["valid"]
    for slug in ("nobody", echo_agent.slug):
        assert "there is no agent" in refused(module_org.api, "PUT", "/channels/a2a", channel(agents=[slug])).body


def test_a_token_is_held_to_its_audience_agents_and_budget_at_the_other_doors(http, portico, module_org, trust, token):
    own, other = (module_org.expose(name, {"kind": "echo"}, allow_jwt=True, mcp=True, openai=True) for name in "AB")
    trust(agents=[own.slug], monthly_budget_micros=2 * DEFAULT_RUN_MICROS)

    def doors(agent, credential):
        return Wire(http, f"{agent.endpoint_url}/mcp", credential), Chat(portico, agent, credential, own_url=True)

    for agent, credential, status in [
        (own, token(aud="another"), 401),
        (own, token(act=None), 403),
        (other, token(), 404),
    ]:
        mcp, chat = doors(agent, credential)
        assert (mcp.call(agent, "Hi")["code"], chat.refusal([user("Hi")])[0]) == (status, status)

    mcp, chat = doors(own, token())
    assert [model.id for model in chat.client.models.list()] == [own.slug]
    assert chat.refusal([user("Hi")], model=other.slug) == (404, "model_not_found", "model")
    assert mcp.call(own, "One")["content"][0]["text"] == "One"
    assert chat.ask([user("Two")]).choices[0].message.content == "Two"
    assert mcp.call(own, "Three")["_meta"]["portico/reason"] == "BUDGET_SPENT"
    assert chat.refusal([user("Three")])[1] == "budget_spent"
    # A JWT names no organization, so it has no list of agents.
    assert Wire(http, f"{portico.url}/api/v1/mcp", token()).ask("tools/list")["code"] == 401
    assert Chat(portico, own, token()).refusal([user("Hi")])[0] == 401


def test_taking_an_agent_away_cancels_only_its_tasks(http, portico, module_org, model, parent, agents, trust, token):
    trust()
    caller = at(http, portico, parent, token())
    task, run = caller.send("Wait", immediately=True), model.next_call()

    trust(agents=[parent.slug])
    assert state(caller.task(task["id"])) == WORKING

    trust(agents=[agents[0].slug])
    assert run.closed.wait(PATIENCE_SECONDS)
    assert module_org.api.call("GET", f"/tasks/{task['id']}")["state"] == "canceled"


def test_a_token_needs_every_required_scope(http, portico, module_org, agents, trust, token):
    trust({"required_scope": "call read"})

    for claims in ({"scope": "read openid call"}, {"scp": "call read"}, {"scp": ["read", "call"]}):
        assert sending(at(http, portico, agents[0], token(**claims))) == "ok"
    for claims in ({}, {"scope": "call"}, {"scope": "calls read"}, {"scope": {"call": "read"}}):
        assert sending(at(http, portico, agents[0], token(**claims))) == 403
        assert check(module_org, token(**claims))["failed_step"] == "scope"


def test_one_budget_covers_all_of_a_partners_users_and_agents(http, portico, other, agents, trust, token):
    trust()
    callers = [
        at(http, replica, agent, token(subject))
        for replica in (portico, other)
        for agent in agents
        for subject in ("ann", "bob")
    ]
    # What it spent before it had a budget counts too.
    assert sending(callers[0]) == "ok"
    trust(monthly_budget_micros=6 * DEFAULT_RUN_MICROS)

    with ThreadPoolExecutor(16) as pool:
        assert Counter(pool.map(sending, callers * 2)) == {"ok": 5, "budget": 11}

    assert sending(at(http, portico, agents[0], token(act=None))) == 403
    trust(monthly_budget_micros=7 * DEFAULT_RUN_MICROS)
    assert [sending(caller) for caller in callers[-2:]] == ["ok", "budget"]


def test_sub_agents_draw_on_the_partners_budget(http, portico, model, parent, agents, trust, token):
    portico.platform.call("PUT", "/prices", {"run_micros": DEFAULT_RUN_MICROS, "tool_call_micros": 0, **FREE_TOKENS})
    trust(agents=[parent.slug], monthly_budget_micros=2 * DEFAULT_RUN_MICROS)
    caller = at(http, portico, parent, token())

    with ThreadPoolExecutor() as pool:
        task = pool.submit(caller.send, "Delegate twice")
        for call_id in ("first", "second"):
            step = model.next_call()
            step.call_tools((call_id, agents[0].slug, {"message": "Hello"}))

    assert "Hello" in step.tool_results["first"]
    assert reason(task.result()) == "BUDGET_SPENT"
    assert sending(at(http, portico, parent, token("bob"))) == "budget"


def test_cognitos_access_token_has_its_audience_in_client_id(http, portico, module_org, agents, trust, token):
    access = {"aud": None, "act": None, "client_id": "portico", "token_use": "access"}
    trust()
    assert "audience_claim" in str(check(module_org, token(**access)))

    trust({"audience_claim": "client_id"})

    tokens = [token(**access), token(**access | {"client_id": "another"}), token(act=None, token_use="id")]
    assert [sending(at(http, portico, agents[0], each)) for each in tokens] == ["ok", 401, 401]


@pytest.mark.parametrize("algorithm", ["PS384", "PS512", "EdDSA"])
def test_an_algorithm_verifies_only_with_its_own_key(http, portico, agents, trust, token, algorithm):
    trust()
    good = token(algorithm=algorithm)
    altered = f"{token('bob', algorithm).rpartition('.')[0]}.{good.rpartition('.')[2]}"
    wrong_key = token(algorithm=algorithm, kid="rsa" if algorithm == "EdDSA" else "ed")

    assert [sending(at(http, portico, agents[0], each)) for each in (good, altered, wrong_key)] == ["ok", 401, 401]
