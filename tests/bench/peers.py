"""The other durable A2A servers. Each has a database of its own, and no authentication, limits or billing."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from common import HERE
from harness.postgres import scratch_database
from harness.processes import free_port, serving


@dataclass(frozen=True)
class Peer:
    name: str
    url: str
    pid: int


@contextmanager
def running_peer(name: str, program: list[str | Path], database_url: str, log: IO[str]) -> Iterator[Peer]:
    port = str(free_port())
    url = f"http://127.0.0.1:{port}/"
    with serving([*program, port, database_url], f"{url}.well-known/agent-card.json", log=log) as server:
        yield Peer(name, url, server.process.pid)


@contextmanager
def running_rust_peer(log: IO[str]) -> Iterator[Peer]:
    with scratch_database() as url, running_peer("Rust peer", [os.environ["RUST_PEER_BIN"]], url, log) as peer:
        yield peer


@contextmanager
def running_javascript_peer(log: IO[str]) -> Iterator[Peer]:
    with scratch_database() as url:
        subprocess.run([HERE / "node_modules/.bin/a2a-db", "upgrade", "--url", url], check=True, stdout=log)
        with running_peer("JavaScript SDK", ["node", HERE / "sdk_agent.mjs"], url, log) as peer:
            yield peer
