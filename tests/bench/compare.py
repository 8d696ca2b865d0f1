"""Compare Portico, with auth, limits and billing on, to the Rust peer and the JavaScript SDK on the same Postgres."""

import argparse
from contextlib import ExitStack
from pathlib import Path

from common import CONNECTIONS, ECHO, WARM_UP_SECONDS, Customer, Target, medians, print_table
from harness.issuer import Issuer, running_issuer
from harness.portico import running_portico
from harness.processes import server_log
from peers import running_javascript_peer, running_rust_peer


def by_key_and_jwt(name: str, customer: Customer, issuer: Issuer) -> tuple[Target, Target]:
    customer.org.api.call("PUT", "/channels/a2a", issuer.channel())
    agent = customer.expose(ECHO, allow_jwt=True)
    url = agent.endpoint_url
    return Target(name, url, agent.key), Target(f"{name}, JWT", url, issuer.token("alice"))


def compare(seconds: int, rounds: int, against: Path | None) -> None:
    with server_log() as log, ExitStack() as servers:
        issuer = servers.enter_context(running_issuer())
        customer = Customer.of(servers.enter_context(running_portico(log)))
        keyed, by_jwt = by_key_and_jwt("Portico", customer, issuer)
        peers = [servers.enter_context(running(log)) for running in (running_rust_peer, running_javascript_peer)]
        targets = [keyed, by_jwt, *(Target(peer.name, peer.url) for peer in peers)]
        if against:
            other = servers.enter_context(running_portico(log, PORTICO_BIN=str(against.resolve(strict=True))))
            # The same load, so that both databases grow alike.
            targets += by_key_and_jwt("The other build", Customer.of(other), issuer)

        for target in targets:
            target.rate(WARM_UP_SECONDS)
        rates = medians(targets, lambda target: target.rate(seconds), rounds)
        p50s = medians(targets, lambda target: target.load(1, seconds).p50_ms, rounds)
        charges = customer.check_loads(keyed.loads + by_jwt.loads)

    measured = [(target.name, rate, p50) for target, rate, p50 in zip(targets, rates, p50s, strict=True)]
    rows = [(name, f"{rate:,.0f}", f"{p50:.2f} ms") for name, rate, p50 in measured]
    for name, rate, p50 in measured[2:]:
        our_name, our_rate, our_p50 = measured[1 if name.endswith("JWT") else 0]
        rows.append((f"{our_name} ÷ {name}", f"{our_rate / rate:.2f}", f"{our_p50 / p50:.2f}"))
    print_table(["Server", f"Calls/s, {CONNECTIONS} connections", "p50, 1 connection"], *rows)
    print(f"\nPortico: {charges}. The audit passed.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="tests/bench/run", description=__doc__)
    parser.add_argument("--seconds", type=int, default=2, help="the length of each measurement (default: 2)")
    parser.add_argument("--rounds", type=int, default=15, help="each figure is their median (default: 15)")
    parser.add_argument("--against", type=Path, metavar="BINARY", help="also measure another build of Portico")
    compare(**vars(parser.parse_args()))
