"""The Stripe stand-in, with a page for the payer and a way to refund."""

from collections.abc import Iterator
from contextlib import contextmanager

from harness.loopback import Exchange, http_server
from support.stripe_stand_in import StandIn, deliver, new_id, paid

PAGE = """<!doctype html><title>Checkout</title><h1>{cents} cents</h1>
<a href="{id}/pay">Pay</a> <a href="{id}/debit">Debit</a>
<a href="{id}/expire">Expire</a> <a href="{cancel}">Cancel</a>"""


class Checkout(StandIn):
    portico_url = ""

    def respond(self, exchange: Exchange) -> None:
        match exchange.path.split("/")[1:]:
            case ["pay", session_id]:
                self._show(exchange, session_id)
            case ["pay", session_id, choice]:
                self._finish(exchange, session_id, choice)
            case ["refund", session_id, cents]:
                payment = self.sessions[session_id]["payment_intent"]
                charge = {"id": new_id("ch"), "payment_intent": payment, "amount_refunded": int(cents)}
                deliver(self.portico_url, "charge.refunded", charge)
                exchange.reply(200)
            case _:
                super().respond(exchange)

    def _show(self, exchange: Exchange, session_id: str) -> None:
        cents, cancel = self.sessions[session_id]["amount_total"], self.forms[session_id]["cancel_url"]
        exchange.begin(200, "text/html")
        exchange.write(PAGE.format(id=session_id, cents=cents, cancel=cancel).encode())
        exchange.end()

    def _finish(self, exchange: Exchange, session_id: str, choice: str) -> None:
        """It sends no event, so Portico has to ask."""
        session = self.sessions[session_id]
        self.sessions[session_id] = {
            "pay": paid(session),
            "debit": paid(session, payment_status="unpaid"),
            "expire": {**session, "status": "expired"},
        }[choice]
        exchange.send_response_only(303)
        exchange.send_header("Location", self.forms[session_id]["success_url"])
        exchange.send_header("Content-Length", "0")
        exchange.send_header("Connection", "close")
        exchange.end_headers()


@contextmanager
def running_checkout() -> Iterator[Checkout]:
    checkout = Checkout()
    with http_server(checkout.respond) as checkout.url:
        yield checkout
