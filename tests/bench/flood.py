"""Measure other organizations' calls while one organization sends as many as it can."""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor

from common import WARM_UP_SECONDS, Customer, print_table
from harness.portico import running_portico
from harness.processes import server_log

# Enough that some all but surely share the flood's lane of commits.
NEIGHBOURS = 12


def measure(connections: int, seconds: int) -> None:
    with server_log() as log, running_portico(log) as server, ThreadPoolExecutor() as pool:
        customers = [Customer.of(server) for _ in range(NEIGHBOURS + 1)]
        targets = [each.echo(f"Neighbour {number}" if number else "Flood") for number, each in enumerate(customers)]
        flooder, *neighbours = targets
        flooder.rate(WARM_UP_SECONDS)
        alone = [neighbour.load(1, seconds).p50_ms for neighbour in neighbours]

        flooding = pool.submit(flooder.load, connections, NEIGHBOURS * (seconds + 1) + WARM_UP_SECONDS)
        time.sleep(WARM_UP_SECONDS)
        beside = [neighbour.load(1, seconds).p50_ms for neighbour in neighbours]
        if flooding.done():
            raise RuntimeError(f"the flood ended too soon: {flooding.result()}")
        flood = flooding.result()
        for customer, target in zip(customers, targets, strict=True):
            customer.check_loads(target.loads)

    print_table(
        ["Calls", "p50"],
        ("The slowest neighbour's, alone", f"{max(alone):.1f} ms"),
        ("The slowest neighbour's, beside the flood", f"{max(beside):.1f} ms"),
        (f"The flood's own, at {flood.calls_per_second:,.0f} a second", f"{flood.p50_ms:.1f} ms"),
    )
    print("\nEvery call was answered and charged once. The audit passed.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="tests/bench/run flood", description=__doc__)
    parser.add_argument("--connections", type=int, default=1000, help="the flood's (default: 1000)")
    parser.add_argument("--seconds", type=int, default=2, help="for each neighbour (default: 2)")
    measure(**vars(parser.parse_args()))
