"""Tokens from a real OpenID provider call the demo's agent, on a channel that a YAML file sets up."""

from contextlib import closing

import jwt
import pytest

from harness.portico import running_portico
from harness.processes import wait_until
from support.callers import Caller
from support.openid_provider import AUDIENCE, SERVICE, running_openid_provider
from support.tasks import COMPLETED, Stream, answer, state, text_of

QUESTION = "What is on my calendar?"
# It names no agent, so the demo's is pinned.
CONFIG = """\
channels:
  a2a:
    enabled: true
    default_audience: "{audience}"
    trusted_issuers:
      - name: "Company"
        issuer: "{provider.issuer}"
        jwks_url: "{provider.jwks_url}"
        audience: "{audience}"
        user_claim: "email"
        {issuer_extra}
    allowed_agents:
      - name: "My Service"
        actor_sub: "{service}"
        issuer: "Company"
        rate_limit: 100
        max_tasks: 20
"""


def write_config(path, provider, issuer_extra=""):
    path.write_text(CONFIG.format(provider=provider, audience=AUDIENCE, service=SERVICE, issuer_extra=issuer_extra))
    return str(path)


@pytest.fixture(scope="module")
def provider():
    with running_openid_provider() as running:
        yield running


@pytest.fixture(scope="module")
def portico(provider, tmp_path_factory):
    config = write_config(tmp_path_factory.mktemp("channel") / "config.yaml", provider)
    with running_portico(flags=["--demo"], PORTICO_CONFIG=config) as server:
        yield server


@pytest.fixture(params=["direct", "exchanged"])
def token(request, provider):
    own = provider.sign_in("alice")
    return own if request.param == "direct" else provider.exchange(own)


def call(http, portico, token, method, params):
    request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return http.post(f"{portico.url}/api/a2a", json=request, headers={"Authorization": f"Bearer {token}"})


def ask(http, portico, token):
    message = {"role": "user", "parts": [{"type": "text", "text": QUESTION}]}
    return call(http, portico, token, "message/send", {"message": message})


def refusal(reply):
    return reply.status_code, reply.json()["error"]["code"]


def check(portico, token):
    return portico.platform.call("POST", "/channels/a2a/check", {"token": token})


def test_the_quick_start_sends_a_message_and_reads_the_card(http, portico, token):
    task = ask(http, portico, token).raise_for_status().json()["result"]

    assert state(task) == "completed"
    assert text_of(task["status"]["message"]["parts"]) == QUESTION
    card = http.get(f"{portico.url}/.well-known/agent-card.json").raise_for_status().json()
    assert (card["name"], card["url"]) == ("Echo", f"{portico.url}/api/a2a")


def test_an_sdk_needs_only_the_channels_card_and_a_token(sdk, portico, token):
    with closing(Caller(sdk, f"{portico.url}/.well-known/agent-card.json", token)) as caller:
        task = caller.send(QUESTION)
        stream = Stream(caller.stream(QUESTION)).read_to_end()

        assert (state(task), answer(task)) == (COMPLETED, QUESTION)
        assert (stream.state, stream.text) == (COMPLETED, QUESTION)
        assert answer(caller.get(task["id"])) == QUESTION


def test_a_task_belongs_to_the_service_and_the_user_together(http, portico, provider):
    alice, bob = provider.sign_in("alice"), provider.sign_in("bob")
    report = check(portico, provider.exchange(alice))
    assert (report["user"], report["actor"]) == ("alice@example.com", SERVICE)
    named = {"taskId": ask(http, portico, provider.exchange(alice)).json()["result"]["id"]}

    assert state(call(http, portico, provider.exchange(alice), "tasks/get", named).json()["result"]) == "completed"
    for other in (alice, provider.exchange(bob)):
        assert refusal(call(http, portico, other, "tasks/get", named)) == (200, -32001)


@pytest.mark.parametrize(
    ("exchange", "refused", "step"),
    [({"service": "unlisted-client"}, (403, -32004), "actor"), ({"audience": "payroll"}, (401, -32002), "audience")],
)
def test_a_token_exchanged_by_or_for_someone_else_is_refused(http, portico, provider, exchange, refused, step):
    token = provider.exchange(provider.sign_in("alice"), **exchange)

    assert refusal(ask(http, portico, token)) == refused
    assert check(portico, token)["failed_step"] == step


def test_a_service_named_only_in_azp_is_the_actor_once_the_file_says_so(http, tmp_path):
    path = tmp_path / "config.yaml"
    with (
        running_openid_provider(actor_claim="azp") as provider,
        running_portico(flags=["--demo"], PORTICO_CONFIG=write_config(path, provider)) as portico,
    ):
        own = provider.sign_in("alice")
        exchanged = provider.exchange(own)
        assert "act" not in jwt.decode(exchanged, options={"verify_signature": False})
        report = check(portico, exchanged)
        assert (report["valid"], report["actor"]) == (True, None)
        assert "actor_claim" in report["warnings"][0]

        write_config(path, provider, "actor_claim: azp")
        wait_until(lambda: check(portico, exchanged)["actor"] == SERVICE, "the edit to apply")

        assert check(portico, exchanged)["warnings"] == []
        assert state(ask(http, portico, exchanged).json()["result"]) == "completed"
        # The user's own token has an `azp` too: the application that they signed in to.
        for unlisted in (own, provider.exchange(own, service="unlisted-client")):
            assert refusal(ask(http, portico, unlisted)) == (403, -32004)
