"""Compare Portico, with auth, limits and billing on, to the Rust peer and the JavaScript SDK on the same Postgres."""

import argparse
from contextlib import ExitStack
from pathlib import Path

from common import CONNECTIONS, ECHO, WARM_UP_SECONDS, Customer, Target, medians, print_table
from harness.issuer import running_issuer
from harness.portico import running_portico
from harness.processes import server_log
from peers import running_javascript_peer, running_rust_peer


def compare(seconds: int, rounds: int, against: Path | None) -> None:
    with server_log() as log, ExitStack() as servers:
        issuer = servers.enter_context(running_issuer())
        customer = Customer.of(servers.enter_context(running_portico(log)))
        customer.org.api.call("PUT", "/channels/a2a", issuer.channel())
        agent = customer.expose(ECHO, allow_jwt=True)
        keyed = Target("Portico", agent.endpoint_url, agent.key)
        by_jwt = Target("Portico, JWT", agent.endpoint_url, issuer.token("alice"))
        peers = [servers.enter_context(running(log)) for running in (running_rust_peer, running_javascript_peer)]
        targets = [keyed, by_jwt, *(Target(peer.name, peer.url) for peer in peers)]
        if against:
            other = servers.enter_context(running_portico(log, PORTICO_BIN=str(against.resolve(strict=True))))
            targets.append(Customer.of(other).echo("The other build"))

        for target in targets:
            target.rate(WARM_UP_SECONDS)
        rates = medians(targets, lambda target: target.rate(seconds), rounds)
        p50s = medians(targets, lambda target: target.load(1, seconds).p50_ms, rounds)
        charges = customer.check_loads(keyed.loads + by_jwt.loads)

    measured = [(target.name, rate, p50) for target, rate, p50 in zip(targets, rates, p50s, strict=True)]
    rows = [(name, f"{rate:,.0f}", f"{p50:.2f} ms") for name, rate, p50 in measured]
    rows += [
        (f"Portico ÷ {name}", f"{rates[0] / rate:.2f}", f"{p50s[0] / p50:.2f}") for name, rate, p50 in measured[2:]
    ]
    print_table(["Server", f"Calls/s, {CONNECTIONS} connections", "p50, 1 connection"], *rows)
    print(f"\nPortico: {charges}. The audit passed.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="tests/bench/run", description=__doc__)
    parser.add_argument("--seconds", type=int, default=2, help="the length of each measurement (default: 2)")
    parser.add_argument("--rounds", type=int, default=15, help="each figure is their median (default: 15)")
    parser.add_argument("--against", type=Path, metavar="BINARY", help="also measure another build of Portico")
    compare(**vars(parser.parse_args()))
