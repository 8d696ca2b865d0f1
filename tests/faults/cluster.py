"""Three replicas and their Redis, and the ways in which they fail."""

import signal
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import IO

from harness.portico import Portico, running_replica
from harness.processes import PATIENCE_SECONDS, free_port, stop, wait_until

REPLICAS = 3
# How long a load balancer takes to notice that a replica has gone.
NOTICE_SECONDS = 0.5


class Redis:
    def __init__(self) -> None:
        self.port = str(free_port())
        self.url = f"redis://127.0.0.1:{self.port}"
        self.start()

    def start(self) -> None:
        command = ["redis-server", "--bind", "127.0.0.1", "--port", self.port, "--save", ""]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL, text=True)
        wait_until(lambda: self.ask("ping") == "PONG", "Redis")

    def ask(self, command: str) -> str:
        return subprocess.run(["redis-cli", "-p", self.port, command], capture_output=True, text=True).stdout.strip()

    @contextmanager
    def killed(self) -> Iterator[None]:
        self.process.kill()
        self.process.wait()
        yield
        self.start()


@dataclass
class Cluster:
    replicas: list[Portico]
    redis: Redis
    away: Portico | None = None
    # When a replica was dead or frozen. Nothing else excuses a failed task.
    losses: list[tuple[float, float]] = field(default_factory=list)

    def in_rotation(self) -> list[str]:
        return [replica.url for replica in self.replicas if replica is not self.away]

    @contextmanager
    def out_of_rotation(self, replica: Portico) -> Iterator[None]:
        time.sleep(NOTICE_SECONDS)
        self.away = replica
        yield
        self.away = None

    @contextmanager
    def killed(self, replica: Portico) -> Iterator[None]:
        began = time.monotonic()
        replica.server.process.kill()
        replica.server.process.wait()
        self.losses.append((began, time.monotonic()))
        with self.out_of_rotation(replica):
            yield
            replica.server.start_again()

    @contextmanager
    def replaced(self, replica: Portico) -> Iterator[None]:
        """It drains during the block. Then it must end by itself, and is started again."""
        replica.server.process.terminate()
        with self.out_of_rotation(replica):
            yield
            replica.server.process.wait(PATIENCE_SECONDS)
            replica.server.start_again()

    @contextmanager
    def frozen(self, replica: Portico) -> Iterator[None]:
        began = time.monotonic()
        replica.server.process.send_signal(signal.SIGSTOP)
        try:
            with self.out_of_rotation(replica):
                yield
        finally:
            replica.server.process.send_signal(signal.SIGCONT)
            self.losses.append((began, time.monotonic()))

    def wait_until_ready(self, seconds: float = PATIENCE_SECONDS) -> None:
        wait_until(lambda: all(replica.server.is_ready() for replica in self.replicas), "every replica", seconds)


@contextmanager
def running_cluster(env: dict[str, str], log: IO[str]) -> Iterator[Cluster]:
    with ExitStack() as stack, ThreadPoolExecutor(REPLICAS) as pool:
        redis = Redis()
        stack.callback(lambda: stop(redis.process))
        # They start together, on an empty database.
        starting = [running_replica(env | {"PORTICO_REDIS_URL": redis.url}, log) for _ in range(REPLICAS)]
        yield Cluster(list(pool.map(stack.enter_context, starting)), redis)
