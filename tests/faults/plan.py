"""What each call is to do, and what its client and the mock servers saw of it."""

import math
import random
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from harness.management import ExposedAgent, Json, Organization
from harness.model import OUTPUT_TOKENS

RUN_MICROS = 1000
TOOL_MICROS = 100
INPUT_MICROS = 2
OUTPUT_MICROS = 5
# What the provider bills for each request to the model.
PROVIDER_TOKEN_MICROS = 100
PROVIDER_STEP_MICROS = OUTPUT_TOKENS * PROVIDER_TOKEN_MICROS
FINAL = ("completed", "failed", "canceled", "rejected")

# An `unfunded` call is an echo for an organization that can pay for only half of them. A `capped` one goes to a model,
# under a budget that covers only half of those.
WEIGHTS = {
    "echo": 15,
    "blocking": 12,
    "streamed": 25,
    "retried": 12,
    "gated": 13,
    "cancelled": 10,
    "unfunded": 5,
    "capped": 8,
}


@dataclass(frozen=True)
class Caps:
    """On a tenant's clerk."""

    provider_budget_micros: int
    task_micros: int


@dataclass(frozen=True)
class Tenant:
    org: Organization
    credit_micros: int
    echo: ExposedAgent
    clerk: ExposedAgent
    caps: Caps | None


@dataclass
class Trap:
    """Keeps a call's work on one replica, stopped half way, so that a fault is sure to hit it."""

    replica_url: str
    # Whether the fault leaves that replica alive, so that the work must be done there.
    survives: bool
    reached: threading.Event = field(default_factory=threading.Event)
    released: threading.Event = field(default_factory=threading.Event)

    def hold(self) -> None:
        if not self.reached.is_set():
            self.reached.set()
            self.released.wait()


@dataclass
class Call:
    number: int
    kind: str
    tenant: Tenant
    chance: random.Random
    context_id: str | None = None
    pushes: bool = False
    approve: bool = True
    trap: Trap | None = None

    # The client's record.
    began_at: float = 0
    ended_at: float = math.inf
    task_ids: set[str] = field(default_factory=set)
    outcome: Json | None = None
    refused: bool = False
    error: str | None = None
    stream: list[tuple[int, Json]] = field(default_factory=list)
    resumes: int = 0
    decided_at: float | None = None

    # The mock servers' record: the model's work, the times of payments, and the accepted webhooks by their ids.
    model_requests: int = 0
    answers: list[str] = field(default_factory=list)
    payments: list[float] = field(default_factory=list)
    reported_paid: bool = False
    webhooks: dict[str, Json] = field(default_factory=dict)
    webhook_attempts: int = 0

    @property
    def text(self) -> str:
        return f"call {self.number}"

    @property
    def echoes(self) -> bool:
        return self.kind in ("echo", "unfunded")

    def __str__(self) -> str:
        return f"{self.kind} {self.text} ({', '.join(sorted(self.task_ids)) or 'no task'})"


def draw_calls(
    kinds: Sequence[str], funded: Sequence[Tenant], by_kind: Mapping[str, Tenant], chance: random.Random
) -> list[Call]:
    calls = []
    for number, kind in enumerate(kinds):
        call = Call(number, kind, by_kind.get(kind) or chance.choice(funded), random.Random(chance.random()))
        # Neighbours share a context, and so wait for each other.
        call.context_id = f"context-{number // 30}" if chance.random() < 0.2 else None
        call.pushes = chance.random() < 0.3
        call.approve = chance.random() < 0.75
        calls.append(call)
    return calls
