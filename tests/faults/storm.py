"""Sends the calls in waves, with a fault in the middle of each."""

import random
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from faults.client import GIVE_UP_SECONDS, Client
from faults.cluster import REPLICAS, Cluster
from faults.plan import Call, Tenant, Trap
from harness.outages import Postgres
from harness.portico import Portico
from harness.processes import wait_until

CLIENTS = 48
LEASE_SECONDS = 15
STALL_SECONDS = 20
# Longer than a draining replica waits for a run that can move.
LONG_TOOL_SECONDS = 6
RECOVERY_SECONDS = 30


@dataclass
class Storm:
    cluster: Cluster
    postgres: Postgres
    calls: list[Call]
    tenants: list[Tenant]
    hooks_url: str
    chance: random.Random

    def run(self, rounds: int) -> None:
        faults: list[Callable[[], None]] = []
        for _ in range(rounds):
            survivable = [self.roll_deploy, self.stall_postgres, self.fail_over, self.crash_postgres, self.kill_redis]
            # The freeze comes last, so that the killed replica's leases lapse during it.
            faults += [*self.chance.sample(survivable, len(survivable)), self.kill, self.freeze]
        size, began = -(-len(self.calls) // (len(faults) + 1)), time.monotonic()
        self.waves = [self.calls[start : start + size] for start in range(0, len(self.calls), size)]
        self.clients, self.trapped = ThreadPoolExecutor(CLIENTS), ThreadPoolExecutor(REPLICAS * len(faults))
        try:
            for fault in faults:
                print(f"{time.monotonic() - began:4.0f} s: {fault.__name__.replace('_', ' ')}", file=sys.stderr)
                fault()
            self.send_wave()
        except BaseException:
            self.clients.shutdown(wait=False, cancel_futures=True)
            raise
        self.clients.shutdown()
        self.trapped.shutdown()

    def make(self, call: Call) -> None:
        Client(call, self.cluster.in_rotation, self.hooks_url).run()

    def send_wave(self) -> None:
        """Returns once half of the wave has started."""
        wave = [self.clients.submit(self.make, call) for call in self.waves.pop(0)]
        middle = wave[len(wave) // 2]
        wait_until(lambda: middle.running() or middle.done(), "the calls to go on", 2 * GIVE_UP_SECONDS)
        time.sleep(self.chance.uniform(0.1, 0.6))

    def trap(self, kind: str, replica: Portico, survives: bool = False) -> tuple[Call, Trap, Future[None]]:
        trap = Trap(replica.url, survives)
        # An answer is trapped in order to lose it, which a cap must count.
        tenant = self.chance.choice([tenant for tenant in self.tenants if tenant.caps or kind != "streamed"])
        call = Call(len(self.calls), kind, tenant, random.Random(self.chance.random()), pushes=True, trap=trap)
        self.calls.append(call)
        making = self.trapped.submit(self.make, call)
        wait_until(lambda: trap.reached.is_set() or making.done(), f"{call} to start", GIVE_UP_SECONDS)
        return call, trap, making

    def kill(self) -> None:
        """With one answer half streamed, and one approved payment made but not yet acknowledged."""
        victim = self.chance.choice(self.cluster.replicas)
        traps = [self.trap(kind, victim)[1] for kind in ("streamed", "gated")]
        self.send_wave()
        with self.cluster.killed(victim):
            for trap in traps:
                trap.released.set()

    @contextmanager
    def payments_under_way(self, replicas: list[Portico]) -> Iterator[None]:
        """Each replica is in an approved tool call throughout the block."""
        trapped = [self.trap("gated", replica, survives=True) for replica in replicas]
        try:
            yield
        finally:
            for _, trap, _ in trapped:
                trap.released.set()
        # The next fault may be one that they would not survive.
        wait_until(lambda: all(making.done() for _, _, making in trapped), "the payments to end", GIVE_UP_SECONDS)

    def roll_deploy(self) -> None:
        self.send_wave()
        for replica in self.cluster.replicas:
            with ExitStack() as draining, self.payments_under_way([replica]):
                draining.enter_context(self.cluster.replaced(replica))
                time.sleep(LONG_TOOL_SECONDS)

    def stall_postgres(self) -> None:
        with self.payments_under_way(self.cluster.replicas):
            self.send_wave()
            with self.postgres.stalled():
                time.sleep(STALL_SECONDS)
            self.cluster.wait_until_ready(RECOVERY_SECONDS)
            time.sleep(1)

    def fail_over(self) -> None:
        """The primary's connections go silent, and for a while its address leads to a read-only standby."""
        with self.postgres.standby() as failover, self.payments_under_way(self.cluster.replicas):
            self.send_wave()
            failover.lose_primary()
            servers = [replica.server for replica in self.cluster.replicas]
            wait_until(lambda: not any(server.is_ready() for server in servers), "the loss to be noticed")
            time.sleep(self.chance.uniform(0.5, 3))
            failover.promote()
            self.cluster.wait_until_ready(RECOVERY_SECONDS)

    def freeze(self) -> None:
        """It wakes to find the rest of an answer in its socket, for a task that another replica has taken."""
        victim = self.chance.choice(self.cluster.replicas)
        call, trap, making = self.trap("streamed", victim)
        self.send_wave()
        with self.cluster.frozen(victim):
            trap.released.set()
            time.sleep(LEASE_SECONDS)
            wait_until(lambda: len(call.answers) > 1 or making.done(), f"another replica to take over {call}")

    def crash_postgres(self) -> None:
        self.send_wave()
        with self.postgres.crashed():
            time.sleep(self.chance.uniform(0.5, 3))

    def kill_redis(self) -> None:
        self.send_wave()
        with self.cluster.redis.killed():
            time.sleep(self.chance.uniform(0.5, 2))
