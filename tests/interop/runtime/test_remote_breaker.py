"""The circuit breaker in front of a remote agent that keeps failing."""

from dataclasses import replace

import pytest

from harness.management import DEFAULT_RUN_MICROS, Organization
from harness.portico import running_replica
from harness.processes import wait_until
from support.callers import message
from support.scripted_backend import (
    CARD_PATH,
    FAILED,
    PROBE,
    SEND,
    Wire,
    answers,
    errs,
    health,
    responds,
    settled_charges,
)
from support.tasks import answer, state

pytestmark = pytest.mark.waits

FAILURES_TO_OPEN = 5


def get_health(wire):
    reply = wire.http.get(f"{wire.agent.endpoint_url}/health", headers=wire.headers)
    return reply.status_code, reply.json().get("status")


def test_five_failures_open_the_circuit_for_that_organization_alone(front, backend, org, portico, http):
    backend.on[SEND] = responds(500, {})
    wire, sibling = front(), front()
    assert health(org, wire)["state"] == "unknown"
    for _ in range(FAILURES_TO_OPEN):
        assert state(wire.send()) == FAILED
    backend.on[SEND] = answers("Done.")

    refusals = [
        wire.post("SendMessage", message=message("Hello.")),
        sibling.post(SEND, message=message("Hello.")),
        http.post(f"{wire.agent.endpoint_url}/task", json={"task": "Hello."}, headers=wire.headers),
        http.get(f"{wire.agent.endpoint_url}/health", headers=wire.headers),
    ]

    for refusal in refusals:
        assert refusal.status_code == 503
        assert 1 <= int(refusal.headers["Retry-After"]) <= 60
    assert len(backend.messages()) == FAILURES_TO_OPEN
    assert settled_charges(org) == [DEFAULT_RUN_MICROS] * FAILURES_TO_OPEN
    assert health(org, wire)["state"] == "open"
    neighbour = Organization.sign_up(portico.url).expose("Fronted", backend.runtime())
    assert answer(Wire(http, neighbour).send()) == "Done."


@pytest.mark.parametrize("script", [answers("Done."), errs(-32602, "Too long")], ids=["an answer", "a refusal"])
def test_any_word_from_the_agent_starts_the_count_again(front, backend, org, script):
    backend.on[SEND] = responds(500, {})
    wire = front()
    for _ in range(FAILURES_TO_OPEN - 1):
        wire.send()
    assert (health(org, wire)["state"], health(org, wire)["consecutive_failures"]) == ("failing", 4)
    backend.on[SEND] = script

    wire.send()

    assert (health(org, wire)["state"], health(org, wire)["consecutive_failures"]) == ("healthy", 0)


def test_after_a_minute_a_probe_closes_the_circuit_and_a_refused_call_does_not_use_it_up(front, backend, org, http):
    backend.on[SEND] = responds(500, {})
    wire = front()
    spent = org.api.call("POST", "/keys", {"name": "Spent"})
    org.api.call("PUT", f"/agents/{wire.agent.slug}/grants/{spent['id']}", {"monthly_budget_micros": 0})
    penniless = Wire(http, replace(wire.agent, key=spent["key"]))
    for _ in range(FAILURES_TO_OPEN):
        wire.send()
    backend.on[SEND] = answers("Done.")
    wait_until(lambda: health(org, wire)["retry_after_seconds"] == 0, "the circuit's minute", seconds=120)

    assert get_health(wire) == (200, "degraded")
    assert penniless.post("SendMessage", message=message("Hello.")).status_code == 400

    assert answer(wire.send()) == "Done."
    assert health(org, wire)["state"] == "healthy"


@pytest.mark.parametrize("change", [{"identity": {"token": "the-right-token"}}, {}], ids=["a new token", "the same"])
def test_saving_the_settings_closes_the_circuit_on_every_replica(front, backend, org, portico, http, change):
    backend.on[SEND] = responds(401, {})
    wire = front()
    with running_replica(portico.env) as replica:
        other = Wire(http, replace(wire.agent, endpoint_url=wire.agent.endpoint_url.replace(portico.url, replica.url)))
        for each in (wire, other):
            for _ in range(FAILURES_TO_OPEN):
                each.send()
            assert get_health(each)[0] == 503
        backend.on[SEND] = answers("Done.")

        saved = org.api.call("PATCH", f"/agents/{wire.agent.slug}", {"runtime": backend.runtime(**change)})

        assert saved["health"]["state"] == "unknown"
        assert [answer(each.send()) for each in (wire, other)] == ["Done.", "Done."]


def test_health_is_degraded_while_calls_fail(front, backend):
    wire = front()
    assert get_health(wire) == (200, "ok")
    backend.on[SEND] = responds(500, {})
    wire.send()
    assert get_health(wire) == (200, "degraded")
    backend.on[SEND] = answers("Done.")
    wire.send()
    assert get_health(wire) == (200, "ok")


@pytest.mark.parametrize(("route", "code"), [(CARD_PATH, 503), (PROBE, 503), (PROBE, 401)])
def test_health_asks_an_agent_that_nobody_has_called(front, backend, route, code):
    wire = front()
    backend.on[route] = responds(code, {})

    assert get_health(wire)[0] == 503
    assert backend.received(SEND) == []
