"""A stand-in for Stripe: Checkout Sessions on loopback, and events that the official SDK signs."""

import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import parse_qsl

import httpx
import stripe

from harness.loopback import Exchange, http_server
from harness.management import Json, Organization
from harness.processes import PATIENCE_SECONDS

SECRET_KEY = "sk_test_stand_in"
WEBHOOK_SECRET = "whsec_stand_in"
CENT = 10_000


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex}"


def event(kind: str, subject: Json, created: int = 1) -> str:
    """Events are all of one second unless they say otherwise, so their times give no order."""
    head = {"id": new_id("evt"), "object": "event", "api_version": stripe.api_version, "created": created}
    return json.dumps({**head, "type": kind, "data": {"object": subject}}, indent=2)


def signature(payload: str, secret: str = WEBHOOK_SECRET, timestamp: int | None = None) -> str:
    return str(stripe.WebhookSignature.generate_signature_header(payload, secret, timestamp))


def post_event(portico_url: str, payload: str, header: str | None) -> httpx.Response:
    headers = {"Stripe-Signature": header} if header else {}
    url = f"{portico_url}/api/platform/stripe/webhook"
    # Plain HTTP, and loading the certificates would take longer than the request.
    return httpx.post(url, content=payload, headers=headers, timeout=PATIENCE_SECONDS, trust_env=False, verify=False)


def deliver(portico_url: str, kind: str, subject: Json, created: int = 1) -> None:
    payload = event(kind, subject, created)
    response = post_event(portico_url, payload, signature(payload))
    assert response.status_code == 200, response.text


def paid(session: Json, **changes: object) -> Json:
    """The session as it is once paid. The stand-in itself says so only after `StandIn.pay`."""
    payment = {"status": "complete", "payment_status": "paid", "payment_intent": f"pi_of_{session['id']}"}
    return {**session, **payment, **changes}


class StandIn:
    def __init__(self) -> None:
        self.url = ""
        self.sessions: dict[str, Json] = {}
        self.forms: dict[str, dict[str, str]] = {}
        self.is_down = False

    @property
    def settings(self) -> dict[str, str]:
        return {
            "PORTICO_STRIPE_SECRET_KEY": SECRET_KEY,
            "PORTICO_STRIPE_WEBHOOK_SECRET": WEBHOOK_SECRET,
            "PORTICO_STRIPE_API_URL": self.url,
        }

    def start(self, org: Organization, cents: int) -> Json:
        """Start a top-up, and give its session."""
        url = org.api.call("POST", "/top-ups", {"amount_micros": cents * CENT})["url"]
        return self.sessions[url.rsplit("/", 1)[1]]

    def pay(self, session: Json) -> Json:
        """It sends no event."""
        self.sessions[session["id"]] = paid(session)
        return paid(session)

    def respond(self, exchange: Exchange) -> None:
        session_id = exchange.path.removeprefix("/v1/checkout/sessions/")
        if self.is_down or exchange.headers["Authorization"] != f"Bearer {SECRET_KEY}":
            exchange.reply(401, {"error": {"type": "invalid_request_error", "message": f"Bad key: {SECRET_KEY}"}})
        elif exchange.headers["Stripe-Version"] != stripe.api_version:
            exchange.reply(400, {"error": {"type": "invalid_request_error", "message": "Not the SDK's version"}})
        elif (exchange.command, exchange.path) == ("POST", "/v1/checkout/sessions"):
            exchange.reply(200, self._create(dict(parse_qsl(exchange.body.decode()))))
        elif session_id in self.sessions:
            exchange.reply(200, self.sessions[session_id])
        else:
            exchange.reply(404, {"error": {"type": "invalid_request_error", "code": "resource_missing"}})

    def _create(self, form: dict[str, str]) -> Json:
        session_id = new_id("cs_test")
        self.forms[session_id] = form
        self.sessions[session_id] = {
            "id": session_id,
            "object": "checkout.session",
            "url": f"{self.url}/pay/{session_id}",
            "status": "open",
            "payment_status": "unpaid",
            "payment_intent": None,
            "client_reference_id": form["client_reference_id"],
            "currency": form["line_items[0][price_data][currency]"],
            "amount_total": int(form["line_items[0][price_data][unit_amount]"]) * int(form["line_items[0][quantity]"]),
        }
        return self.sessions[session_id]


@contextmanager
def running_stripe() -> Iterator[StandIn]:
    stand_in = StandIn()
    with http_server(stand_in.respond) as stand_in.url:
        yield stand_in
