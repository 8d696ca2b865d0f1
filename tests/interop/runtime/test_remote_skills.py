"""An owner copies skills from a remote agent's card."""

import pytest

from harness.management import ApiError
from support.scripted_backend import CARD_PATH, responds


def test_remote_skills_are_public_only_once_the_owner_saves_them(front, backend, org, http):
    weather = {"id": "weather", "name": "Weather", "description": "Forecasts.", "tags": ["sky"], "examples": ["Oslo?"]}
    backend.card["skills"] = [
        {**weather, "inputModes": ["text/plain"]},
        {"id": "tides", "description": "", "tags": None, "examples": [""]},
        {"id": "docs", "name": "Docs", "description": f"See {backend.url}/docs with sealed-token-1234"},
        "not a skill",
    ]
    agent = front(identity={"token": "sealed-token-1234"}).agent
    path = f"/agents/{agent.slug}"

    skills = org.api.call("GET", f"{path}/remote-skills")["items"]
    assert skills[:2] == [weather, {"id": "tides", "name": "tides", "description": "tides", "tags": [], "examples": []}]
    assert backend.url not in skills[2]["description"]
    assert "sealed-token" not in skills[2]["description"]
    assert [skill["id"] for skill in http.get(agent.card_url).json()["skills"]] == ["general"]

    org.api.call("PATCH", path, {"skills": skills})
    assert [skill["id"] for skill in http.get(agent.card_url).json()["skills"]] == ["weather", "tides", "docs"]


def test_a_card_that_cannot_be_read_is_an_error_and_not_an_empty_list(front, backend, org):
    agent = front().agent
    backend.on[CARD_PATH] = responds(500, {})
    with pytest.raises(ApiError, match="The card cannot be read"):
        org.api.call("GET", f"/agents/{agent.slug}/remote-skills")
