"""Budgets: the month's spend against each, and one alert at 80% and one at 100%, though two replicas watch."""

import json

import pytest

from harness.issuer import ISSUER, running_issuer
from harness.management import DEFAULT_RUN_MICROS as RUN
from harness.management import Api
from harness.portico import running_replica
from harness.postgres import execute
from harness.processes import wait_until
from harness.wire import request, rpc, saying, state_of
from support.billed import add_provider, price


@pytest.fixture(scope="module", autouse=True)
def other(portico):
    with running_replica(portico.env) as replica:
        yield replica


@pytest.fixture
def heard(org, receiver):
    """Waits for alerts, and checks that no more have been queued than the test has taken."""
    org.api.call("PATCH", "/billing", {"webhook_url": receiver.url})
    taken = []

    def take(count=1):
        events = [json.loads(receiver.next_post().body) for _ in range(count)]
        taken.extend(event["type"] for event in events)
        queued = [delivery["event"] for delivery in org.api.call("GET", "/webhook-deliveries")["items"]]
        assert queued == taken == ["budget.reached"] * len(taken)
        alerts = [(event["data"]["percent"], event["data"]["budget"]) for event in events]
        return sorted((percent, of["kind"], of["spent_micros"], of["limit_micros"]) for percent, of in alerts)

    return take


def call(url, token, method, params):
    with request(url, token, rpc(method, params), {"A2A-Version": "1.0"}) as response:
        return json.load(response)


def send(agent, token=None, url=None, **configuration):
    """Gives the task, or None if a budget refused it."""
    params = saying("Hi") | {"configuration": configuration}
    reply = call(url or agent.endpoint_url, token or agent.key, "SendMessage", params)
    assert "result" in reply or "BUDGET_SPENT" in str(reply), reply
    return reply.get("result", {}).get("task")


def limit(org, agent, **budgets):
    org.api.call("PUT", f"/agents/{agent.slug}/grants/{agent.key_id}", budgets)


def budgets(org):
    return org.api.call("GET", "/budgets")["items"]


def test_each_alert_comes_once_a_month_and_again_for_a_higher_limit(portico, org, echo_agent, heard):
    limit(org, echo_agent, monthly_budget_micros=5 * RUN)
    assert all(send(echo_agent) for _ in range(4))
    assert heard() == [(80, "charge", 4 * RUN, 5 * RUN)]
    assert [bool(send(echo_agent)) for _ in range(3)] == [True, False, False]
    assert heard() == [(100, "charge", 5 * RUN, 5 * RUN)]

    limit(org, echo_agent, monthly_budget_micros=4 * RUN)
    assert budgets(org)[0]["alerts_sent"] == [80, 100]
    raised = 7 * RUN + 1
    limit(org, echo_agent, monthly_budget_micros=raised)
    assert budgets(org)[0]["alerts_sent"] == []
    send(echo_agent)
    assert heard() == [(80, "charge", 6 * RUN, raised)]
    # Its last micro-dollar can never be spent.
    assert [bool(send(echo_agent)) for _ in range(2)] == [True, False]
    assert heard() == [(100, "charge", 7 * RUN, raised)]

    last_month = "UPDATE budget_alert SET month = month - interval '1 month' WHERE org_id = :'org'"
    execute(portico.database_url, last_month, org=org.id)
    send(echo_agent)
    assert [percent for percent, *_ in heard(2)] == [80, 100]


def test_a_refusal_for_what_is_only_held_is_no_alert(org, llm_agent, echo_agent, model, heard):
    limit(org, llm_agent, monthly_budget_micros=2 * RUN + 1)
    tasks = [send(llm_agent, returnImmediately=True) for _ in range(3)]
    assert [bool(task) for task in tasks] == [True, True, False]
    (budget,) = budgets(org)
    assert (budget["spent_micros"], budget["held_micros"], budget["agent"]) == (0, 2 * RUN, llm_agent.slug)
    assert (budget["key_id"], budget["key_name"], budget["partner"]) == (llm_agent.key_id, "Analyst caller", None)

    # Another budget's alert shows that the job has looked since.
    limit(org, echo_agent, monthly_budget_micros=0)
    send(echo_agent)
    assert heard() == [(100, "charge", 0, 0)]

    finance = Api(org.api.url, org.api.call("POST", "/tokens", {"name": "Books", "role": "finance"})["token"])
    first = finance.call("GET", "/budgets?limit=1")
    second = finance.call("GET", f"/budgets?limit=1&cursor={first['next_cursor']}")
    assert (first["items"] + second["items"], second["next_cursor"]) == (budgets(org), None)
    for _ in range(2):
        model.next_call().reply("Done.")


def test_one_outsize_message_does_not_use_up_the_alert(org, model, echo_agent, heard):
    provider = add_provider(org, model.base_url, prices={"scripted": price(1, 0)})
    agent = org.expose("Reader", {"kind": "llm", "provider": provider, "model": "scripted"})
    limit(org, agent, monthly_provider_budget_micros=10_000)
    assert "BUDGET_SPENT" in str(call(agent.endpoint_url, agent.key, "SendMessage", saying("x" * 10_000)))

    limit(org, echo_agent, monthly_budget_micros=0)
    send(echo_agent)
    assert heard() == [(100, "charge", 0, 0)]
    assert {row["agent"]: row["alerts_sent"] for row in budgets(org)} == {agent.slug: [], echo_agent.slug: [100]}


def test_erasing_a_key_takes_its_name_out_of_its_alerts(portico, org, echo_agent, heard):
    limit(org, echo_agent, monthly_budget_micros=RUN)
    send(echo_agent)
    heard(2)
    stored = "SELECT data::text FROM budget_alert WHERE org_id = :'org' UNION ALL "
    stored += "SELECT payload FROM webhook_delivery WHERE org_id = :'org'"
    assert execute(portico.database_url, stored, org=org.id).count("Echo caller") == 4
    org.api.call("POST", f"/callers/{echo_agent.key_id}/erase")
    assert "Echo caller" not in execute(portico.database_url, stored, org=org.id)
    assert budgets(org)[0]["alerts_sent"] == [80, 100]


def test_a_task_that_fails_on_the_models_budget_is_its_100_percent(org, model, echo_agent, heard):
    prices = {"scripted": {"input_micros_per_mtok": 0, "output_micros_per_mtok": 100 * 10**6}}
    provider = org.add_provider("openai", model.base_url)
    org.api.call("PATCH", f"/providers/{provider}", {"prices": prices})
    runtime = {"kind": "llm", "provider": provider, "model": "scripted", "sub_agents": [echo_agent.slug]}
    agent = org.expose("Lead", runtime, rate_limit=0)
    limit(org, agent, monthly_budget_micros=10**6, monthly_provider_budget_micros=1050)

    task = send(agent, returnImmediately=True)
    step = model.next_call()
    assert {row["kind"]: row["held_micros"] for row in budgets(org)} == {"charge": RUN, "provider_cost": 1050}
    step.call_tools(("1", echo_agent.slug, {"message": "Hi"}), output_tokens=10)
    assert heard(2) == [(80, "provider_cost", 1000, 1050), (100, "provider_cost", 1000, 1050)]
    assert org.api.call("GET", f"/tasks/{task['id']}")["reason"] == "BUDGET_SPENT"


def test_a_partners_budget_on_either_channel_covers_all_of_its_users(portico, org, module_org, heard):
    agent = org.expose("Desk", {"kind": "echo"}, allow_jwt=True)
    with running_issuer() as issuer:
        channel = issuer.channel()
        partner = {"name": "Bot", "issuer": "Company", "actor_sub": "bot", "monthly_budget_micros": 2 * RUN}
        channel["config"] |= {"allowed_agents": [partner], "agent": agent.slug}
        portico.platform.call("PUT", "/channels/a2a", channel)
        org.api.call("PUT", "/channels/a2a", channel)
        for url in [agent.endpoint_url, f"{portico.url}/api/a2a"]:
            for user in ["ann", "bob"]:
                assert state_of(send(agent, issuer.token(user, act={"sub": "bot"}), url)) == "completed"
            assert heard(2) == [(percent, "charge", 2 * RUN, 2 * RUN) for percent in [80, 100]]

    wait_until(lambda: [row["alerts_sent"] for row in budgets(org)] == [[80, 100]] * 2, "the alerts")
    partners = sorted((row["partner"] for row in budgets(org)), key=lambda partner: partner["on_platform_channel"])
    named = {"name": "Bot", "actor_sub": "bot", "issuer": ISSUER}
    assert partners == [named | {"on_platform_channel": value} for value in [False, True]]
    assert budgets(module_org) == []
