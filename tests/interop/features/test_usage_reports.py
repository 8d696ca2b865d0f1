"""Who spent it: labels, end users, the names of their time and erasure, in JSON, CSV and FOCUS."""

import csv
import io
import json
from collections import Counter
from decimal import Decimal
from urllib.parse import urlencode

import pytest

from harness.management import Api, ApiError
from harness.model import running_model
from harness.portico import audit
from harness.postgres import execute, rows
from harness.processes import wait_until
from harness.wire import request, rpc
from support.billed import add_provider, answers, calls_tool, outcome, price, send
from support.mcp_door import CURRENT, clerk_script, llm_tool

OLD_TOTALS = ["runs", "estimated_runs", "input_tokens", "output_tokens", "tool_calls", "cost_micros"]
NEW_TOTALS = ["unpriced_runs", "cached_input_tokens", "reasoning_tokens", "cache_write_tokens", "self_reported_runs"]
TOTALS = [*OLD_TOTALS, "provider_cost_micros", *NEW_TOTALS]


def send_for(agent, user, text="Hi", **fields):
    return send(agent, text, metadata={"portico/user": user}, **fields)


def report(api, **query):
    page = api.call("GET", f"/usage?{urlencode(query)}")
    items = page["items"]
    while page["next_cursor"]:
        page = api.call("GET", f"/usage?{urlencode(query)}&cursor={page['next_cursor']}")
        items += page["items"]
    return items


def text_of(org, path):
    with request(org.api.url + path, org.api.token, None) as response:
        assert response.status == 200
        return response.read().decode("utf-8-sig")


def download(org, kind, **query):
    return list(csv.DictReader(io.StringIO(text_of(org, f"/usage?format={kind}&{urlencode(query)}"), newline="")))


def runs(org, *fields, group_by=None, **query):
    """Runs by these fields. The pages of JSON must be the same as the CSV, and add up to the ungrouped total."""
    group_by = group_by or ",".join(fields)
    items = report(org.api, group_by=group_by, limit=2, **query)
    (whole,) = report(org.api, **query)
    assert {total: sum(item[total] for item in items) for total in TOTALS} == whole
    names = [*fields, *TOTALS]
    in_file = [[row[name] for name in names] for row in download(org, "csv", group_by=group_by, **query)]
    assert in_file == [["" if item[name] is None else str(item[name]) for name in names] for item in items]
    counts = Counter()
    for item in items:
        counts[tuple(item[field] for field in fields)] += item["runs"]
    return counts


def label(org, path, **labels):
    assert org.api.call("PATCH", path, {"labels": labels})["labels"] == labels


def refusal(org, method, path, body=None):
    with pytest.raises(ApiError) as caught:
        org.api.call(method, path, body)
    assert caught.value.status == 400
    return caught.value.body


def stored(portico):
    tables = rows(portico.database_url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    return execute(portico.database_url, "".join(f"TABLE {table['tablename']};" for table in tables))


def test_labels_are_kept_within_their_limits(org):
    most = {f"n{number}".ljust(63, "."): "é" * 200 for number in range(16)}
    for path, body in [("/keys", {"name": "K"}), ("/agents", {"name": "A", "runtime": {"kind": "echo"}})]:
        made = org.api.call("POST", path, body | {"labels": most})
        own = f"{path}/{made.get('slug', made['id'])}"
        assert org.api.call("PATCH", own, {"name": "B"})["labels"] == most
        label(org, own, team="red")
        assert org.api.call("PATCH", own, org.api.call("GET", own))["labels"] == {"team": "red"}
        changes = [entry["detail"].get("changes", {}) for entry in org.api.call("GET", "/audit")["items"]]
        assert {"labels": {"from": most, "to": {"team": "red"}}} in changes[:2]
        for bad in [most | {"a": "b"}, {"a/b": "c"}, {"": "c"}, {"a" * 64: "c"}, {"a": ""}, {"a": "b" * 201}, {"a": 1}]:
            assert "labels" in refusal(org, "PATCH", own, {"labels": bad})
            assert "labels" in refusal(org, "POST", path, body | {"labels": bad})
    exported = map(json.loads, text_of(org, "/export").splitlines())
    assert [line["data"]["labels"] for line in exported if line["type"] in ("agent", "key")] == [{"team": "red"}] * 2

    configuration = org.api.call("GET", "/config")
    assert configuration["agents"][0]["labels"] == {"team": "red"}
    configuration["agents"][0]["labels"] = {"team": "blue"}
    org.api.call("PUT", "/config", configuration)
    assert org.api.call("GET", own)["labels"] == {"team": "blue"}

    six = ",".join(f"label:{name}" for name in "abcdef")
    for query in ["group_by=label:", "group_by=label:a'", f"group_by={six}", "label:a=1&label:a=2", "cursor=1.AA"]:
        refusal(org, "GET", f"/usage?{query}")


def test_labels_and_users_are_groups_and_filters(portico, org, echo_agent):
    send(echo_agent)
    send_for(echo_agent, None)
    for table in ["label_set", "attributed_day", "end_user_total"]:
        assert not rows(portico.database_url, f"SELECT 1 FROM {table} WHERE org_id = '{org.id}'")
    send_for(echo_agent, "ada")
    label(org, f"/agents/{echo_agent.slug}", team="agents", env="prod")
    send(echo_agent)
    label(org, f"/keys/{echo_agent.key_id}", team="red")
    for user in ["ada", "ada", "Zoë, 名", "z" * 256]:
        send_for(echo_agent, user)
    for bad in [7, "", "z" * 257, "a\0b", {"id": 1}]:
        assert "portico/user" in send_for(echo_agent, bad)["message"]

    red = {("red", "ada"): 2, ("red", "Zoë, 名"): 1, ("red", "z" * 256): 1}
    # Whole months, whole days, and the usage rows of a part of a day.
    (first, *_) = report(org.api, group_by="day")
    for period in [{}, {"from": first["day"]}, {"from": f"{first['day']}T00:00:00.000001Z"}]:
        both = runs(org, "label:team", "user", **period)
        assert both == {(None, None): 2, (None, "ada"): 1, ("agents", None): 1, **red}
        assert runs(org, "label:team", **period) == {(None,): 3, ("agents",): 1, ("red",): 4}
        assert runs(org, "user", group_by="day,user", **period)[(None,)] == 3
        assert runs(org, "label:team", "user", **period, **{"label:team": "red", "label:env": "prod"}) == red
        assert runs(org, "label:env", "label:no", user="ada", **period) == {(None, None): 1, ("prod", None): 2}
        assert runs(org, "user", user="nobody", **period) == {}
    assert report(portico.platform, group_by="org,label:team,user", user="Zoë, 名")[0]["label:team"] == "red"
    assert org.api.call("GET", "/usage/labels")["items"][1] == {"name": "team", "values": ["agents", "red"]}

    assert runs(org, "user", group_by="caller") == {(None,): 8}
    assert runs(org, "user", "subject", group_by="caller,user")[("ada", None)] == 3
    assert list(download(org, "csv", group_by="agent,caller")[0]) == [
        *["agent", "agent_name", "caller", "caller_kind", "caller_name", "issuer", "user", "actor", *OLD_TOTALS],
        *["cost_usd", "provider_cost_micros", "provider_cost_usd", *NEW_TOTALS],
        *["agent_deleted", "key_revoked", "subject"],
    ]
    tags = [json.loads(row["Tags"]) for row in download(org, "focus", user="ada", **{"label:team": "red"})]
    assert tags[0] == {"env": "prod", "team": "red", "portico/user": "ada"} == tags[-1]


def test_every_door_names_the_user(portico, org, http):
    agent = org.expose("Echo", {"kind": "echo"}, mcp=True, openai=True)
    key = {"Authorization": f"Bearer {agent.key}"}

    def complete(**fields):
        body = {"model": agent.slug, "messages": [{"role": "user", "content": "Hi"}], **fields}
        return http.post(f"{portico.url}/api/v1/openai/chat/completions", json=body, headers=key)

    def call_tool(user):
        meta = {"io.modelcontextprotocol/protocolVersion": CURRENT, "io.modelcontextprotocol/clientCapabilities": {}}
        params = {"name": agent.slug, "arguments": {"message": "Hi"}, "_meta": meta | {"portico/user": user}}
        headers = {"MCP-Protocol-Version": CURRENT, "Mcp-Method": "tools/call", "Mcp-Name": agent.slug, **key}
        headers["Accept"] = "application/json, text/event-stream"
        return http.post(f"{portico.url}/api/v1/mcp", json=rpc("tools/call", params), headers=headers).text

    for fields in [{"user": "ada", "safety_identifier": "x"}, {"user": "", "safety_identifier": "bo"}, {}]:
        assert complete(**fields).status_code == 200
    for bad in [7, "z" * 257]:
        assert complete(user=bad).json()["error"]["param"] == "user"
        assert "_meta.portico/user" in call_tool(bad)
    call_tool("cy")
    assert runs(org, "source", "user") == dict.fromkeys(
        [("openai", "ada"), ("openai", "bo"), ("openai", None), ("mcp", "cy")], 1
    )


def test_a_later_turn_keeps_the_user_unless_it_names_one(org):
    with running_model(clerk_script) as model:
        clerk = llm_tool(org, model, {"builtin_tools": ["ask_user"]})
        for answerer in [None, "bo"]:
            asked = send_for(clerk, "ada", "An order")
            assert outcome(send_for(clerk, answerer, "S", taskId=asked["id"])) == "completed"
    assert runs(org, "user") == {("ada",): 3, ("bo",): 1}


def test_focus_prices_each_thing_and_adds_up_to_the_ledger_with_sub_agents(portico, org, echo_agent):
    def script(call):
        if call.tool_results:
            call.answer_with(answers(1003, 77, cached=501, reasoning=30))
        else:
            call.answer_with(calls_tool(next(iter(call.tools)), {"message": "Go"}, 211, 13))

    def price_list(run, input_rate):
        return {"run_micros": run, "tool_call_micros": 100, "default_model": price(input_rate, 1.7, cached=0.03)}

    listed = Api(portico.url, org.api.token).call("GET", "/api/v1/prices")
    with running_model(script) as model:
        provider = add_provider(org, model.base_url, prices={"m": price(2, 8, cached=1)})
        lead = org.expose("Lead", {"kind": "llm", "provider": provider, "model": "m", "sub_agents": [echo_agent.slug]})
        label(org, f"/keys/{lead.key_id}", team="key")
        label(org, f"/agents/{lead.slug}", team="lead", product="lead")
        label(org, f"/agents/{echo_agent.slug}", team="echo", product="echo", tier="echo")
        portico.platform.call("PUT", "/prices", price_list(1000, 0.33))
        try:
            assert outcome(send_for(lead, "ada")) == "completed"
            before = download(org, "focus")
            portico.platform.call("PUT", f"/orgs/{org.id}/prices", price_list(600, 0.11))
            send_for(lead, "ada")
        finally:
            portico.platform.call("PUT", "/prices", listed)
    # Its model is gone, so the fee is waived.
    assert outcome(send(lead)).startswith("failed")

    assert runs(org, "agent", "label:team", "label:product", "label:tier", user="ada") == {
        (lead.slug, "key", "lead", None): 2,
        (echo_agent.slug, "key", "lead", "echo"): 2,
    }
    (total,) = report(org.api)
    model_cost = 2 * ((211 + 502) * 2 + 501 + 90 * 8)
    assert [total[name] for name in ["provider_cost_micros", "cached_input_tokens", "reasoning_tokens"]] == [
        model_cost, 1002, 60,
    ]  # fmt: skip
    assert Decimal(download(org, "csv")[0]["provider_cost_usd"]) * 10**6 == model_cost

    charges = download(org, "focus")
    assert all(row in charges for row in before)
    for column, micros in [("BilledCost", sum(org.charges())), ("x_ProviderCost", model_cost)]:
        amounts = [Decimal(row[column]) * 10**6 for row in charges]
        assert sum(amounts) == micros
        assert all(amount % 1 == 0 for amount in amounts)
    for row in charges:
        for kind in ["List", "Contracted"]:
            assert Decimal(row[f"{kind}UnitPrice"]) * Decimal(row["PricingQuantity"]) == Decimal(row[f"{kind}Cost"])
        assert abs(Decimal(row["BilledCost"]) - Decimal(row["ContractedCost"])) < Decimal("0.000003")
    shown = ["SkuPriceId", "ConsumedQuantity", "ListUnitPrice", "ContractedUnitPrice"]
    assert {tuple(row[name] for name in shown) for row in charges} == {
        ("run", "1.0", "0.001000", "0.001000"),
        ("run", "1.0", "0.001000", "0.000600"),
        ("run:free", "1.0", "0.000000", "0.000000"),
        ("tool-call", "1.0", "0.000100", "0.000100"),
        ("input-tokens:m", "713.0", "0.330000", "0.330000"),
        ("input-tokens:m", "713.0", "0.330000", "0.110000"),
        ("cached-input-tokens:m", "501.0", "0.030000", "0.030000"),
        ("output-tokens:m", "90.0", "1.700000", "1.700000"),
    }


def test_a_rename_rewrites_no_row(org, echo_agent):
    def everything():
        return download(org, "focus"), report(org.api, group_by="org,agent,caller,label:team")

    for number in range(3):
        send(echo_agent)
        before = everything()
        for path in ["", f"/agents/{echo_agent.slug}", f"/keys/{echo_agent.key_id}"]:
            org.api.call("PATCH", path, {"name": f"Name {number}"})
        label(org, f"/keys/{echo_agent.key_id}", team=f"Team {number}")
        assert everything() == before

    names = [("Acme", "Echo", "Echo caller"), ("Name 0",) * 3, ("Name 1",) * 3]
    charges, items = before
    assert sorted((row["BillingAccountName"], row["ResourceName"], row["x_CallerName"]) for row in charges) == names
    assert sorted((row["org_name"], row["agent_name"], row["caller_name"]) for row in items) == names
    assert runs(org, "agent_name", group_by="agent") == {("Name 1",): 3}


def test_erasure_takes_the_names_and_leaves_the_books(portico, org):
    def left(*words):
        everything = stored(portico)
        return [word for word in words if word in everything]

    with running_model(clerk_script) as model:
        clerk = llm_tool(org, model, {"builtin_tools": ["ask_user"]})
        other = org.expose("Other", {"kind": "echo"})
        label(org, f"/keys/{other.key_id}", team="team-violet")
        send_for(other, "user-cyrus")
        send_for(clerk, "user-boris", "said-by-boris")
        org.api.call("PATCH", f"/keys/{clerk.key_id}", {"name": "key-first"})
        # More than one batch.
        for _ in range(101):
            send_for(clerk, "user-adele", "said-by-adele")
        assert outcome(send_for(clerk, "user-adele", "order said-by-adele")) == "input-required"
    org.api.call("PATCH", f"/keys/{clerk.key_id}", {"name": "key-second"})
    assert '"user-adele"' in text_of(org, "/export")
    total = report(org.api)

    assert "user" in refusal(org, "POST", f"/callers/{clerk.key_id}/erase-user", {"user": ""})
    org.api.call("POST", f"/callers/{clerk.key_id}/erase-user", {"user": "user-adele"})
    wait_until(lambda: not left("user-adele", "said-by-adele"), "she is erased")
    assert left("said-by-boris", "key-first") == ["said-by-boris", "key-first"]
    assert runs(org, "user") == {("Erased",): 102, ("user-boris",): 1, ("user-cyrus",): 1}

    org.api.call("POST", f"/callers/{clerk.key_id}/erase")
    wait_until(lambda: not left("user-boris", "said-by-boris", "key-first", "key-second"), "the key is erased")
    assert runs(org, "caller_name", "user", group_by="caller,user") == {
        ("Erased", "Erased"): 103,
        ("Other caller", "user-cyrus"): 1,
    }

    org.api.call("DELETE", "")
    wait_until(lambda: not left("user-cyrus", "team-violet", "Other caller"), "the organization is erased")
    (row,) = report(portico.platform, org=org.id, group_by="user,label:team")
    assert [{name: row[name] for name in TOTALS}] == total


@pytest.mark.parametrize(("table", "words"), [("attributed_day", "by label"), ("end_user_total", "by end user")])
def test_the_audit_checks_the_totals(portico, org, echo_agent, table, words):
    send_for(echo_agent, "ada")
    change = f"UPDATE {table} SET unpriced_runs = unpriced_runs + :by WHERE org_id = :'org'"
    execute(portico.database_url, change, org=org.id, by=1)
    try:
        with pytest.raises(RuntimeError, match=words):
            audit(portico.env)
    finally:
        execute(portico.database_url, change, org=org.id, by=-1)
