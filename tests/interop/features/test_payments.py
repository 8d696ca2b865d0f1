"""Top-ups, refunds and disputes, against a stand-in for Stripe. The books are audited when the server stops."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import permutations

import pytest
from stripe.params.checkout import SessionCreateParams

from harness.management import Api, ApiError, Organization
from harness.postgres import execute, rows
from harness.processes import wait_until
from harness.wire import request
from support.stripe_stand_in import (
    CENT,
    SECRET_KEY,
    deliver,
    event,
    new_id,
    paid,
    post_event,
    running_stripe,
    signature,
)

COMPLETED = "checkout.session.completed"


@pytest.fixture(scope="module")
def stripe():
    with running_stripe() as stand_in:
        yield stand_in


@pytest.fixture(scope="module")
def portico_settings(stripe):
    return {**stripe.settings, "PORTICO_STARTER_CREDIT_MICROS": "0"}


@pytest.fixture
def org(portico, module_org):
    """A further organization of one owner's, since signing up is slow."""
    orgs = Api(f"{portico.url}/api/v1/orgs", module_org.api.token)
    org_id = orgs.call("POST", "", {"name": "Payer"})["id"]
    return Organization(org_id, orgs.under(f"/{org_id}"))


@pytest.fixture
def send(portico):
    return partial(deliver, portico.url)


def cents(org):
    return org.balance()["balance_micros"] / CENT


def newest(org):
    return org.api.call("GET", "/top-ups")["items"][0]


def about(payment, prefix, **fields):
    return {"id": new_id(prefix), "payment_intent": payment["payment_intent"], **fields}


def refusal(api, path, body=None):
    with pytest.raises(ApiError) as caught:
        api.call("POST", path, body)
    return caught.value


def test_a_session_is_credited_once_for_what_was_paid(portico, org, stripe, send):
    assert Api(portico.url).call("GET", "/api/v1/site")["payments"] is True
    session = stripe.start(org, 2000)
    form = stripe.forms[session["id"]]
    assert {name.split("[")[0] for name in form} <= set(SessionCreateParams.__annotations__)
    assert form["success_url"] == f"{portico.url}/#/orgs/{org.id}/billing?top_up={newest(org)['id']}"

    send(COMPLETED, paid(session, payment_status="unpaid"))
    send(COMPLETED, paid(session, id="cs_of_another_product"))
    send("customer.created", {"id": "cus_1", "description": "x" * 200_000})
    assert (cents(org), newest(org)["status"]) == (0, "processing")

    kinds = [COMPLETED, "checkout.session.async_payment_succeeded"] * 4
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda kind: send(kind, paid(session, amount_total=1999)), kinds))
    send("checkout.session.expired", {**session, "status": "expired"})

    (entry,) = org.api.call("GET", "/ledger")["items"]
    assert (entry["kind"], entry["reference"], cents(org)) == ("credit", f"stripe:{session['id']}", 1999)
    assert newest(org)["status"] == "paid"
    audited = [(row["action"], row["actor"]) for row in org.api.call("GET", "/audit")["items"]]
    assert audited[0] == ("top_up.paid", "stripe")
    assert audited[1][0] == "top_up.started"
    with request(f"{org.api.url}/export", org.api.token, None) as export:
        (top_up,) = (record["data"] for record in map(json.loads, export) if record["type"] == "top_up")
    assert (top_up["session_id"], top_up["paid_micros"]) == (session["id"], 1999 * CENT)


def test_what_was_not_paid_in_dollars_credits_nothing(org, stripe, send):
    for kind, changes, status in [
        (COMPLETED, {"currency": "jpy"}, "not_credited"),
        ("checkout.session.async_payment_failed", {"payment_status": "unpaid"}, "failed"),
        ("checkout.session.expired", {"payment_status": "unpaid", "status": "expired"}, "expired"),
    ]:
        send(kind, paid(stripe.start(org, 500), **changes))
        assert (cents(org), newest(org)["status"]) == (0, status)


def test_only_a_fresh_signature_of_the_same_body_counts(portico, org, stripe):
    payload = event(COMPLETED, paid(stripe.start(org, 500)))
    stale = signature(payload, timestamp=int(time.time()) - 3600)
    wrong = signature(payload, "whsec_other")
    for header in [None, "nonsense", stale, wrong, signature(payload + " "), signature(payload).replace("v1", "v0")]:
        assert post_event(portico.url, payload, header).status_code == 400, header
    for malformed in ["{", event(COMPLETED, {"id": 7})]:
        assert post_event(portico.url, malformed, signature(malformed)).status_code == 400
    assert cents(org) == 0

    while_rolling = f"{wrong.split(',')[1]},{signature(payload)}"
    assert post_event(portico.url, payload, while_rolling).status_code == 200
    assert cents(org) == 500


def test_a_payment_with_no_event_is_found_on_return_or_by_the_job(portico, org, stripe):
    session = stripe.start(org, 300)
    check = f"/top-ups/{newest(org)['id']}/check"
    assert org.api.call("POST", check)["status"] == "open"
    stripe.pay(session)
    assert [org.api.call("POST", check)["paid_micros"] for _ in range(2)] == [300 * CENT] * 2

    stripe.pay(stripe.start(org, 400))
    execute(portico.database_url, "UPDATE top_up SET ask_at = now() WHERE org_id = :'org'", org=org.id)
    wait_until(lambda: cents(org) == 700, "the job to ask Stripe")


def test_refunds_and_a_won_dispute_come_to_the_same_in_any_order(org, stripe, send):
    for done, order in enumerate(permutations(range(4)), 1):
        payment = paid(stripe.start(org, 1000))
        charge = about(payment, "ch")
        dispute = about(payment, "du", amount=1000)
        steps = [
            [(COMPLETED, payment)],
            [
                ("charge.refunded", {**charge, "amount_refunded": 100}),
                ("charge.dispute.created", {**dispute, "status": "needs_response"}),
            ],
            [
                ("refund.created", about(payment, "re", amount=200, status="succeeded")),
                ("charge.refunded", {**charge, "amount_refunded": 300}),
            ],
            [("charge.dispute.closed", {**dispute, "status": "won"})],
        ]
        for step in order:
            for kind, subject in steps[step]:
                send(kind, subject)
        assert cents(org) == 700 * done, order


def test_a_dispute_that_is_won_and_then_lost_on_appeal_ends_lost_in_any_order(org, stripe, send):
    events = [("closed", "won"), ("updated", "appeal_needs_response"), ("closed", "lost")]
    for done, order in enumerate(permutations(enumerate(events)), 1):
        payment = paid(stripe.start(org, 1000))
        send(COMPLETED, payment)
        dispute = about(payment, "du", amount=400)
        for created, (kind, status) in order:
            send(f"charge.dispute.{kind}", {**dispute, "status": status}, created)
        assert cents(org) == 600 * done, order


def test_a_payment_and_its_refund_that_arrive_together_meet(org, stripe, send):
    payments = [paid(stripe.start(org, 100)) for _ in range(6)]
    with ThreadPoolExecutor(2) as pool:
        for payment in payments:
            refund = about(payment, "ch", amount_refunded=40)
            list(pool.map(send, [COMPLETED, "charge.refunded"], [payment, refund]))
    assert cents(org) == 6 * 60


def test_an_inquiry_takes_nothing_and_a_failed_refund_is_given_back(org, stripe, send):
    payment = paid(stripe.start(org, 1000))
    send(COMPLETED, payment)
    send("charge.dispute.created", about(payment, "du", amount=1000, status="warning_needs_response"))
    refund = about(payment, "re", amount=250, status="pending")
    send("refund.created", refund)
    send("charge.refunded", about(payment, "ch", amount_refunded=250))
    assert cents(org) == 750
    send("refund.failed", {**refund, "status": "failed"})
    send("refund.created", refund)
    assert cents(org) == 1000


def test_a_dispute_takes_only_free_funds_and_the_platform_sees_the_rest(portico, org, stripe, send):
    def hold(micros):
        script = "UPDATE account SET held_micros = :micros WHERE org_id = :'org'"
        execute(portico.database_url, script, micros=micros, org=org.id)

    def unrecovered():
        rows = portico.platform.call("GET", "/top-ups?only=unrecovered")["items"]
        return [row["unrecovered_micros"] / CENT for row in rows if row["org_id"] == org.id]

    payment = paid(stripe.start(org, 1000))
    send(COMPLETED, payment)
    portico.platform.call("POST", f"/orgs/{org.id}/corrections", {"amount_micros": -600 * CENT, "reference": "Spent"})
    dispute = about(payment, "du", amount=1000, status="needs_response")
    hold(100 * CENT)
    send("charge.dispute.created", dispute)
    hold(0)
    send("charge.dispute.funds_withdrawn", dispute)
    assert (cents(org), unrecovered()) == (100, [700])
    assert portico.platform.call("GET", "/audit")["items"][0]["action"] == "top_up.reversed"

    send("charge.dispute.closed", {**dispute, "status": "won"})
    assert (cents(org), unrecovered()) == (400, [])
    restored = portico.platform.call("GET", "/audit")["items"][0]
    assert (restored["action"], restored["detail"]["forgiven_micros"]) == ("top_up.restored", 700 * CENT)


def test_who_may_top_up_and_with_what(portico, org, stripe, http):
    def as_role(role):
        return Api(org.api.url, org.api.call("POST", "/tokens", {"name": role, "role": role})["token"])

    dollar = {"amount_micros": 100 * CENT}
    finance = as_role("finance")
    assert refusal(as_role("member"), "/top-ups", dollar).status == 403
    for micros in [0, -CENT, 49 * CENT, 100 * CENT + 1, 10**12, "5"]:
        assert "amount_micros" in refusal(finance, "/top-ups", {"amount_micros": micros}).body
    assert "stripe:" in refusal(portico.platform, f"/orgs/{org.id}/credits", {**dollar, "reference": "stripe:1"}).body

    stripe.is_down = True
    failure = refusal(finance, "/top-ups", dollar)
    stripe.is_down = False
    assert failure.status == 502
    assert SECRET_KEY not in failure.body

    portico.platform.call("PATCH", f"/orgs/{org.id}", {"suspended": True})
    headers = {"Authorization": f"Bearer {finance.token}", "Idempotency-Key": "once"}
    first, again = (http.post(f"{org.api.url}/top-ups", json=dollar, headers=headers) for _ in range(2))
    assert (first.status_code, first.json()) == (201, again.json())
    assert len(org.api.call("GET", "/top-ups")["items"]) == 1


def test_a_payment_for_a_deleted_organization_reaches_its_books(portico, org, stripe, send):
    session = stripe.start(org, 800)
    org.api.call("DELETE", "")
    send(COMPLETED, paid(session))
    books = Organization(org.id, Api(org.api.url, portico.platform.token))
    assert (cents(books), newest(books)["status"]) == (800, "paid")
    assert portico.platform.call("GET", "/audit")["items"][0]["detail"]["org"] == org.id

    erased = f"SELECT 1 FROM org WHERE id = '{org.id}' AND erased_at IS NOT NULL"
    wait_until(lambda: rows(portico.database_url, erased), "its erasure")
    send("charge.refunded", about(paid(session), "ch", amount_refunded=800))
    assert (cents(books), newest(books)["taken_back_micros"]) == (0, 800 * CENT)
