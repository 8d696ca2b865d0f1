"""Compare Portico, with auth, limits and billing on, to the JavaScript SDK's server on the same Postgres."""

import argparse
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from common import CONNECTIONS, ECHO, HERE, WARM_UP_SECONDS, Customer, Target, medians, print_table
from harness.issuer import running_issuer
from harness.portico import running_portico
from harness.postgres import scratch_database
from harness.processes import free_port, server_log, serving


@contextmanager
def running_peer(log: IO[str]) -> Iterator[Target]:
    port = str(free_port())
    url = f"http://127.0.0.1:{port}/"
    with scratch_database() as database_url:
        subprocess.run([HERE / "node_modules/.bin/a2a-db", "upgrade", "--url", database_url], check=True, stdout=log)
        with serving(
            ["node", HERE / "sdk_agent.mjs", port, database_url], f"{url}.well-known/agent-card.json", log=log
        ):
            yield Target("JavaScript SDK", url)


def compare(seconds: int, against: Path | None) -> None:
    with server_log() as log, ExitStack() as servers:
        issuer = servers.enter_context(running_issuer())
        customer = Customer.of(servers.enter_context(running_portico(log)))
        customer.org.api.call("PUT", "/channels/a2a", issuer.channel())
        agent = customer.expose(ECHO, allow_jwt=True)
        keyed = Target("Portico", agent.endpoint_url, agent.key)
        by_jwt = Target("Portico, JWT", agent.endpoint_url, issuer.token("alice"))
        targets = [keyed, by_jwt, servers.enter_context(running_peer(log))]
        if against:
            other = servers.enter_context(running_portico(log, PORTICO_BIN=str(against.resolve(strict=True))))
            targets.append(Customer.of(other).echo("The other build"))

        for target in targets:
            target.rate(WARM_UP_SECONDS)
        rates = medians(targets, lambda target: target.rate(seconds))
        p50s = medians(targets, lambda target: target.load(1, seconds).p50_ms)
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
    parser.add_argument("--seconds", type=int, default=10, help="the length of each measurement (default: 10)")
    parser.add_argument("--against", type=Path, metavar="BINARY", help="also measure another build of Portico")
    compare(**vars(parser.parse_args()))
