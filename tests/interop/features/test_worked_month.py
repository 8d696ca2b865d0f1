"""One month's books, worked out here in exact fractions, and then read from every place that shows them."""

import csv
import io
from collections import Counter
from datetime import UTC, datetime
from decimal import Decimal
from fractions import Fraction
from math import ceil

import pytest

from harness.model import running_model
from harness.model_events import refusal
from harness.wire import request
from support.billed import add_provider, answers, calls_tool, outcome, price, send
from support.stripe_stand_in import CENT, deliver, paid, running_stripe

# Micro-dollars for a token: input, output and cached input. None of them comes out even.
PORTICO = ("0.333", "1.7", "0.041")
PROVIDERS = {"large": ("2.5", "10.01", "0.257"), "small": ("0.153", "0.6", "0.075"), "spare": ("3", "15.3", "0.3")}
RUN_MICROS = 950
TOOL_MICROS = 70
# A request's input, its output, the cached part of the input and the reasoning part of the output.
PLANNING = (301, 17, 0, 9)
HELPING = (233, 41, 128, 0)
CONCLUDING = (399, 53, 256, 21)


@pytest.fixture(scope="module")
def stripe():
    with running_stripe() as stand_in:
        yield stand_in


@pytest.fixture(scope="module")
def portico_settings(stripe):
    return {**stripe.settings, "PORTICO_STARTER_CREDIT_MICROS": "0"}


def as_price(rates):
    plain, output, cached = map(Fraction, rates)
    return price(plain, output, cached)


def token_cost(rates, counts):
    plain, output, cached = map(Fraction, rates)
    return (counts[0] - counts[2]) * plain + counts[2] * cached + counts[1] * output


def turn(model, *requests, tool_calls=0):
    return Counter(
        runs=1,
        cost_micros=RUN_MICROS + tool_calls * TOOL_MICROS + ceil(sum(token_cost(PORTICO, one) for one in requests)),
        provider_cost_micros=ceil(sum(token_cost(PROVIDERS[model], one) for one in requests)),
        input_tokens=sum(one[0] for one in requests),
        cached_input_tokens=sum(one[2] for one in requests),
        reasoning_tokens=sum(one[3] for one in requests),
    )


def script(call):
    def reporting(counts):
        return {"cached": counts[2], "reasoning": counts[3]}

    if call.body["model"] == "small":
        return answers(*HELPING[:2], **reporting(HELPING))
    if call.body["model"] == "large" and "Outage" in str(call.body["messages"]):
        return refusal("No quota", 402)
    if call.tool_results:
        return answers(*CONCLUDING[:2], **reporting(CONCLUDING))
    helper = next(name for name in call.tools if "helper" in name)
    return calls_tool(helper, {"message": "Look it up"}, *PLANNING[:2], **reporting(PLANNING))


def download(org, path):
    with request(org.api.url + path, org.api.token, None) as response:
        return list(csv.DictReader(io.StringIO(response.read().decode("utf-8-sig"), newline="")))


def micros(dollars):
    return Decimal(dollars) * 10**6


def test_every_figure_agrees_to_the_micro_dollar(portico, org, stripe):
    began = datetime.now(UTC)
    own_list = {"run_micros": RUN_MICROS, "tool_call_micros": TOOL_MICROS, "default_model": as_price(PORTICO)}
    portico.platform.call("PUT", f"/orgs/{org.id}/prices", own_list)
    payment = paid(stripe.start(org, 2000))
    deliver(portico.url, "checkout.session.completed", payment)

    helped = turn("small", HELPING)
    usual = turn("large", PLANNING, CONCLUDING, tool_calls=1) + helped
    fallen_back = turn("spare", PLANNING, CONCLUDING, tool_calls=1) + helped
    teams = {"sales": usual + usual + fallen_back, "support": usual + fallen_back + fallen_back + usual}
    month = teams["sales"] + teams["support"]
    with running_model(script) as model:
        prices = {name: as_price(rates) for name, rates in PROVIDERS.items()}
        llm = {"kind": "llm", "provider": add_provider(org, model.base_url, prices=prices)}
        helper = org.expose("Helper", llm | {"model": "small"})
        fallbacks = [{"provider": llm["provider"], "model": "spare"}]
        lead = org.expose("Lead", llm | {"model": "large", "fallbacks": fallbacks, "sub_agents": [helper.slug]})
        for team, texts in [("sales", ["Hi", "Hi", "Outage"]), ("support", ["Hi", "Hi", "Outage", "Outage"])]:
            key = org.api.call("POST", "/keys", {"name": team, "agents": [lead.slug], "labels": {"team": team}})
            for text in texts:
                task = send(lead, text, key=key["key"])
                assert outcome(task) == "completed"
    refund = {"id": "ch_1", "payment_intent": payment["payment_intent"], "amount_refunded": 525}
    deliver(portico.url, "charge.refunded", refund)

    def figures(row):
        return Counter({field: int(row[field]) for field in month})

    assert [figures(row) for row in org.usage("")] == [month]
    assert {row["label:team"]: figures(row) for row in org.usage("label:team")} == teams
    exported = download(org, "/usage?group_by=label:team&format=csv")
    assert {row["label:team"]: figures(row) for row in exported} == teams
    assert sum(micros(row["provider_cost_usd"]) for row in exported) == month["provider_cost_micros"]

    focus = download(org, "/usage?format=focus")
    for team, expected in teams.items():
        charges = [row for row in focus if f'"team":"{team}"' in row["Tags"]]
        assert sum(micros(row["BilledCost"]) for row in charges) == expected["cost_micros"]
        assert sum(micros(row["x_ProviderCost"]) for row in charges) == expected["provider_cost_micros"]

    tree = org.api.call("GET", f"/tasks/{task['id']}")["cost"]
    for node, expected in [(tree, fallen_back), (tree["children"][0], helped)]:
        for field in ["cost_micros", "provider_cost_micros"]:
            assert node["total"][field] == expected[field]
    grant = org.api.call("GET", f"/agents/{lead.slug}/grants/{key['id']}")

    closing = (2000 - 525) * CENT - month["cost_micros"]
    assert org.balance()["balance_micros"] == closing
    assert int(download(org, "/ledger?format=csv")[-1]["balance_micros"]) == closing
    # A run at midnight can span two months.
    months = sorted({f"{time:%Y-%m}" for time in [began, datetime.now(UTC)]})
    statements = [org.api.call("GET", f"/statements/{name}") for name in months]
    lines = [line for name in months for line in download(org, f"/statements/{name}?format=csv")]
    for field, line, expected in [
        ("credits_micros", "credit", 2000 * CENT),
        ("corrections_micros", "correction", -525 * CENT),
        ("spend_micros", "spend", month["cost_micros"]),
    ]:
        assert sum(statement[field] for statement in statements) == expected
        assert abs(sum(int(row["amount_micros"]) for row in lines if row["line"] == line)) == abs(expected)
    assert statements[-1]["closing_balance_micros"] == int(lines[-1]["balance_micros"]) == closing
    if len(months) == 1:
        spent = (grant["spent_micros"], grant["provider_spent_micros"])
        assert spent == (teams["support"]["cost_micros"], teams["support"]["provider_cost_micros"])
