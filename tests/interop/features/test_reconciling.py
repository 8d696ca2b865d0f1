"""The ledger's running balance, its days and exports, statements as files, and a deleted organization's books."""

import csv
import io
from decimal import Decimal
from itertools import accumulate

import pytest

from harness.management import DEFAULT_RUN_MICROS, Api, ApiError
from harness.postgres import execute, rows
from harness.wire import request, rpc, saying

STARTER = 5_000_000


def run(agent):
    with request(agent.endpoint_url, agent.key, rpc("SendMessage", saying("Hi")), {"A2A-Version": "1.0"}) as response:
        assert b"TASK_STATE_COMPLETED" in response.read()


def download(api, path):
    with request(api.url + path, api.token, None) as response:
        assert response.status == 200
        return list(csv.DictReader(io.StringIO(response.read().decode("utf-8-sig"), newline="")))


def every(api, path):
    page = api.call("GET", path)
    items = page["items"]
    while page["next_cursor"]:
        page = api.call("GET", f"{path}&cursor={page['next_cursor']}")
        items += page["items"]
    return items


def status_of(api, method, path, body=None):
    with pytest.raises(ApiError) as caught:
        api.call(method, path, body)
    return caught.value.status


def test_a_long_ledger_has_its_running_balance_under_any_filter(portico, org):
    # An entry a minute from New Year, but for one whose time is out of order.
    seed = """
        INSERT INTO ledger_entry (org_id, kind, amount_micros, created_at)
        SELECT :'org', CASE WHEN n % 700 = 0 THEN 'correction' ELSE 'credit' END, n,
            timestamptz '2025-01-01Z' + CASE WHEN n = 4100 THEN 1500 ELSE n END * interval '1 minute'
        FROM generate_series(1, 6500) n ORDER BY n;
        UPDATE account SET balance_micros = balance_micros + 6500 * 6501 / 2 WHERE org_id = :'org'"""
    execute(portico.database_url, seed, org=org.id)
    amounts = [STARTER, *range(1, 6501)]
    balance_after = dict(zip(amounts, accumulate(amounts), strict=True))

    for query, expected in [
        ("from=2025-01-02&to=2025-01-02", [*range(1440, 2880), 4100]),
        ("from=2025-01-05T12:00:00Z&to=2025-01-31", list(range(6480, 6501))),
        ("kind=correction", list(range(700, 6501, 700))),
        ("to=2024-12-31", []),
    ]:
        wanted = [(amount, balance_after[amount]) for amount in expected]
        listed = every(org.api, f"/ledger?limit=1000&{query}")[::-1]
        for entries in [listed, download(org.api, f"/ledger?format=csv&{query}")]:
            assert [(int(row["amount_micros"]), int(row["balance_micros"])) for row in entries] == wanted, query
    assert len(rows(portico.database_url, f"SELECT 1 FROM ledger_block WHERE org_id = '{org.id}'")) == 3

    days = every(org.api, "/ledger/days?limit=2&to=2025-01-31")
    assert [day["day"] for day in days] == [f"2025-01-0{number}" for number in range(5, 0, -1)]
    assert days[0]["closing_balance_micros"] == sum(range(6501))
    assert days[-1]["corrections_micros"] == 700 + 1400
    for path in ["/ledger?from=soon", "/ledger?format=xml", "/ledger/days?to=2025-01-01T12:00:00Z"]:
        assert status_of(org.api, "GET", path) == 400


def test_the_statement_the_days_and_the_ledger_export_the_same_money(portico, org, echo_agent):
    run(echo_agent)
    run(echo_agent)
    portico.platform.call("POST", f"/orgs/{org.id}/credits", {"amount_micros": 250, "reference": '=SUM(1,"2")'})
    portico.platform.call("POST", f"/orgs/{org.id}/corrections", {"amount_micros": -7, "reference": "Mistake"})
    closing = STARTER + 250 - 7 - 2 * DEFAULT_RUN_MICROS

    days = download(org.api, "/ledger/days?format=csv")
    assert sum(int(day["spend_micros"]) for day in days) == 2 * DEFAULT_RUN_MICROS
    entries = download(org.api, "/ledger?format=csv")
    assert int(days[0]["closing_balance_micros"]) == int(entries[-1]["balance_micros"]) == closing

    # The test may run across the end of a month.
    movements = []
    for month in sorted({day["day"][:7] for day in days}):
        statement = org.api.call("GET", f"/statements/{month}")
        first, *lines, last = download(org.api, f"/statements/{month}?format=csv")
        for line, name in [(first, "opening_balance"), (last, "closing_balance")]:
            assert (line["line"], int(line["balance_micros"])) == (name, statement[f"{name}_micros"])
        movements += lines
    assert sum(Decimal(line["amount_usd"]) for line in movements) * 10**6 == closing
    for lines in [movements, entries]:
        referenced = [(line["reference"], line["amount_usd"]) for line in lines if line["reference"]]
        assert referenced == [('\'=SUM(1,"2")', "0.000250"), ("Mistake", "-0.000007")]


def test_reports_mark_a_revoked_key_and_a_deleted_agent(org, echo_agent):
    def marks():
        (row,) = org.usage("agent,caller")
        return row["key_revoked"], row["agent_deleted"]

    run(echo_agent)
    assert marks() == (False, False)
    org.api.call("DELETE", f"/keys/{echo_agent.key_id}")
    assert marks() == (True, False)
    org.api.call("DELETE", f"/agents/{echo_agent.slug}")
    assert marks() == (True, True)


def test_the_platform_reads_a_deleted_organizations_books_and_records_its_refund(portico, org, echo_agent):
    run(echo_agent)
    left = STARTER - DEFAULT_RUN_MICROS
    refunds = f"/orgs/{org.id}/refunds"
    refund = {"amount_micros": left, "reference": "Transfer 12"}
    assert status_of(portico.platform, "POST", refunds, refund) == 409
    org.api.call("DELETE", "")

    books = Api(org.api.url, portico.platform.token)
    for path in ["/balance", "/ledger", "/ledger/days", "/statements/2025-01", "/usage", "/top-ups"]:
        books.call("GET", path)
        assert status_of(org.api, "GET", path) == 404
    (deleted,) = portico.platform.call("GET", "/deleted-orgs")["items"]
    assert (deleted["id"], deleted["name"], deleted["balance_micros"]) == (org.id, "Acme", left)

    for micros in [0, -1, left + 1]:
        assert status_of(portico.platform, "POST", refunds, {**refund, "amount_micros": micros}) == 400
    assert portico.platform.call("POST", refunds, refund) == portico.platform.call("POST", refunds, refund)
    entry = books.call("GET", "/ledger")["items"][0]
    assert (entry["kind"], entry["amount_micros"], entry["balance_micros"]) == ("correction", -left, 0)
    assert portico.platform.call("GET", "/audit")["items"][0]["action"] == "refund.recorded"


def test_paying_is_off_without_stripe(portico, module_org):
    assert Api(portico.url).call("GET", "/api/v1/site")["payments"] is False
    assert status_of(module_org.api, "POST", "/top-ups", {"amount_micros": 10**6}) == 409
    assert status_of(Api(portico.platform.url), "POST", "/stripe/webhook", {}) == 409
