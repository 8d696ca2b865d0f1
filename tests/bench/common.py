"""What the benchmarks share: a paying customer, measurements in turn, and tables."""

import math
import random
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import TypeVar

from harness.management import DEFAULT_RUN_MICROS, ExposedAgent, Json, Organization
from harness.portico import Portico
from harness.processes import wait_until
from load import Load, send_messages

HERE = Path(__file__).parent
ROUNDS = 3
CONNECTIONS = 32
WARM_UP_SECONDS = 3
CREDIT_MICROS = 10**12
ECHO = {"kind": "echo"}
# Out of reach, but not 0, which would switch the limits off.
HIGH_LIMITS = {"rate_limit": 10_000_000, "max_tasks": 1_000_000}

T = TypeVar("T")


@dataclass
class Target:
    name: str
    url: str
    key: str | None = None
    loads: list[Load] = field(default_factory=list)

    def load(self, connections: int, seconds: int) -> Load:
        load = send_messages(self.url, self.key, connections, seconds)
        self.loads.append(load)
        figures = f"{load.calls_per_second:7,.0f} calls/s, p50 {load.p50_ms:.2f} ms"
        print(f"{self.name:<14} {connections:2} connections, {seconds:2} s: {figures}", file=sys.stderr)
        return load

    def rate(self, seconds: int) -> float:
        return self.load(CONNECTIONS, seconds).calls_per_second


class Customer:
    """An organization whose runs are counted from now on."""

    def __init__(self, org: Organization) -> None:
        self.org = org
        self.opening_runs, self.opening_micros = self.runs(), org.balance()["balance_micros"]

    @classmethod
    def of(cls, server: Portico) -> "Customer":
        org = Organization.sign_up(server.url)
        server.platform.call("POST", f"/orgs/{org.id}/credits", {"amount_micros": CREDIT_MICROS, "reference": "bench"})
        return cls(org)

    def expose(self, runtime: Json, **settings: object) -> ExposedAgent:
        return self.org.expose("Bench", runtime, **HIGH_LIMITS, **settings)

    def echo(self, name: str, **settings: object) -> Target:
        agent = self.expose(ECHO, **settings)
        return Target(name, agent.endpoint_url, agent.key)

    def runs(self) -> int:
        return sum(row["runs"] for row in self.org.usage())

    def check_charges(self, completed: int, sent: int) -> str:
        wait_until(lambda: self.org.balance()["held_micros"] == 0, "the last calls to be settled")
        runs, spent_micros = self.runs() - self.opening_runs, self.opening_micros - self.org.balance()["balance_micros"]
        summary = f"{sent:,} calls sent, {completed:,} answered, {runs:,} charged, for {spent_micros:,} micro-dollars"
        if not completed <= runs <= sent or spent_micros != runs * DEFAULT_RUN_MICROS:
            raise RuntimeError(f"the charges do not match the calls: {summary}")
        return summary

    def check_loads(self, loads: list[Load]) -> str:
        # When its time is up wrk abandons the calls in flight. Those that had been accepted still run and are charged.
        return self.check_charges(sum(load.completed for load in loads), sum(load.sent for load in loads))


def medians(subjects: Sequence[T], measure: Callable[[T], float], rounds: int = ROUNDS) -> list[float]:
    """Measure the subjects in turn, so that drift in the machine's speed falls on all of them.

    Each round has a new order, because a turn pays for the writes that the one before it left to flush and vacuum.
    """
    figures: list[list[float]] = [[] for _ in subjects]
    for _ in range(rounds):
        for index in random.sample(range(len(subjects)), len(subjects)):
            figures[index].append(measure(subjects[index]))
    return [median(of_one) for of_one in figures]


def percentile(figures: Sequence[float], percent: int) -> float:
    return sorted(figures)[math.ceil(len(figures) * percent / 100) - 1]


def print_table(head: Sequence[str], *rows: Sequence[object]) -> None:
    print()
    for row in (head, ["---"] * len(head), *rows):
        print(f"| {' | '.join(map(str, row))} |")
