"""Keep Portico at full load and check that its memory and its working tables stop growing."""

import argparse
import sys

from common import Customer, print_table
from harness.portico import running_portico
from harness.postgres import execute, rows
from harness.processes import server_log

# Between the run's halves. Steady growth from nothing would be 2.
MOST_GROWTH = 1.25
# A table this small comes and goes with each vacuum.
IGNORED_MB = 2
# The record and the books are kept, so they do grow.
WORKING_TABLES = ("open_task", "task_event", "task_count", "run_tally", "rate_permit")
SIZES = "SELECT " + ", ".join(f"pg_total_relation_size('{name}') / 1e6 AS \"{name}, MB\"" for name in WORKING_TABLES)


def measure(periods: int, seconds: int) -> None:
    with server_log() as log, running_portico(log) as portico:
        customer = Customer.of(portico)
        target = customer.echo("Portico", task_ttl=f"{seconds}s")
        samples, table = [], []
        for period in range(1, periods + 1):
            rate = target.rate(seconds)
            samples.append({"Memory, MB": portico.server.resident_megabytes(), **rows(portico.database_url, SIZES)[0]})
            table.append([period * seconds, f"{rate:,.0f}", *(f"{size:,.1f}" for size in samples[-1].values())])
        print_table(["Seconds", "Calls/s", *samples[0]], *table)
        charges = customer.check_loads(target.loads)
        if (turns := int(execute(portico.database_url, "SELECT count(*) FROM turn"))) != customer.runs():
            raise RuntimeError(f"{turns:,} turns are on record: {charges}")
    print(f"\nPortico: {charges}. Each is on record. The audit passed.")

    for name in samples[0]:
        figures = [sample[name] for sample in samples]
        if max(figures[periods // 2 :]) > max(IGNORED_MB, MOST_GROWTH * max(figures[: periods // 2])):
            sys.exit(f"error: still growing: {name}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="tests/bench/run soak", description=__doc__)
    parser.add_argument("--periods", type=int, default=10, help="how many samples, at least 2 (default: 10)")
    parser.add_argument("--seconds", type=int, default=60, help="a period, and the task_ttl (default: 60)")
    measure(**vars(parser.parse_args()))
