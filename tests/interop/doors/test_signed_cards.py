"""Both official SDKs verify cards against the published key set."""

import json
from dataclasses import replace

import pytest
from jwt.utils import base64url_decode

from harness.management import Api
from support.callers import SdkError
from support.openid_provider import AUDIENCE, running_openid_provider

NAME = "Café"
UNVERIFIED = r"No valid signature"

# Signatures cover the 1.0 fields, which the 0.3 SDK does not read.
pytestmark = pytest.mark.parametrize("sdk", ["python", "javascript"])


@pytest.fixture(scope="module")
def provider():
    with running_openid_provider() as running:
        yield running


@pytest.fixture
def agent(org, model):
    """Its extended card lists models, so it differs from the public one."""
    runtime = {"kind": "llm", "provider": org.add_provider("openai", model.base_url), "model": "small"}
    return org.expose(NAME, runtime, allow_jwt=True, allowed_models=["small", "größer"])


@pytest.fixture(params=["endpoint", "channel"])
def door(request, portico, provider, agent):
    if request.param == "endpoint":
        return agent
    issuer = {"name": "Company", "issuer": provider.issuer, "jwks_url": provider.jwks_url, "audience": AUDIENCE}
    config = {"agent": agent.slug, "trusted_issuers": [issuer]}
    portico.platform.call("PUT", "/channels/a2a", {"enabled": True, "config": config})
    card_url = f"{portico.url}/.well-known/agent-card.json"
    return replace(agent, endpoint_url=f"{portico.url}/api/a2a", card_url=card_url, key=provider.sign_in("alice"))


def key_set(portico):
    return Api(portico.url).call("GET", "/.well-known/jwks.json")


def fetch_card(agent):
    return Api(agent.card_url).call("GET", "")


def header(card):
    return json.loads(base64url_decode(card["signatures"][0]["protected"]))


def test_a_card_with_skills_verifies(connect, portico, org, agent):
    plain = {"id": "tides", "name": "Tides", "description": "High water.", "tags": [], "examples": []}
    skills = [plain, {**plain, "id": "größe", "tags": ["sea"], "examples": ["Bergen?"]}]
    org.api.call("PATCH", f"/agents/{agent.slug}", {"skills": skills})

    card = connect(agent).verify(fetch_card(agent), key_set(portico))

    assert [skill["id"] for skill in card["skills"]] == ["tides", "größe"]


def test_the_public_card_verifies_as_it_is_served(connect, portico, door):
    card = connect(door).verify(fetch_card(door), key_set(portico))

    assert (card["name"], card["supportedInterfaces"][0]["url"]) == (NAME, door.endpoint_url)
    assert header(card)["jku"] == f"{portico.url}/.well-known/jwks.json"


def test_the_sdk_verifies_the_public_card_that_it_resolved(connect, portico, door):
    assert connect(door).verified_card(key_set(portico))["name"] == NAME


def test_the_sdk_verifies_the_extended_card(connect, portico, door):
    card = connect(door).verified_card(key_set(portico), extended=True)

    assert card["name"] == NAME
    assert "größer" in card["capabilities"]["extensions"][-1]["params"]["models"]


def test_a_card_that_was_tampered_with_is_rejected(connect, portico, agent):
    caller, card, keys = connect(agent), fetch_card(agent), key_set(portico)
    elsewhere = [{**interface, "url": "https://elsewhere.example"} for interface in card["supportedInterfaces"]]

    caller.verify(card, keys)
    for change in ({"name": "Cafe"}, {"supportedInterfaces": elsewhere}):
        with pytest.raises(SdkError, match=UNVERIFIED):
            caller.verify(card | change, keys)


def test_old_and_new_cards_verify_after_a_rotation_until_the_old_key_is_withdrawn(connect, portico, agent):
    caller, old = connect(agent), fetch_card(agent)

    new_key = portico.platform.call("POST", "/signing-keys", {"purpose": "card"})

    new = fetch_card(agent)
    assert header(new)["kid"] == new_key["id"] != header(old)["kid"]
    caller.verify(new, key_set(portico))
    caller.verify(old, key_set(portico))

    portico.platform.call("DELETE", f"/signing-keys/{header(old)['kid']}")

    caller.verify(new, key_set(portico))
    with pytest.raises(SdkError, match=UNVERIFIED):
        caller.verify(old, key_set(portico))
