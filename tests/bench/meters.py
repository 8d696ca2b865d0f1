"""What a server and the scratch Postgres spend on a piece of work."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from harness.postgres import execute

# Only a transaction that writes takes an id, so the ids count the commits that wait for the disk.
WRITTEN = "SELECT pg_current_wal_insert_lsn() - '0/0', pg_snapshot_xmax(pg_current_snapshot())"


class Cost(NamedTuple):
    cpu_ms: float
    wal_bytes: float
    commits: float


def cpu_ms(*roots: int) -> float:
    """Of these processes and their children, living or reaped."""
    ticks = 0
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            fields = stat.read_text().rsplit(")", 1)[1].split()
            if int(stat.parent.name) in roots or int(fields[1]) in roots:
                ticks += sum(map(int, fields[11:15]))
    return ticks * 1000 / os.sysconf("SC_CLK_TCK")


def cost_of(work: Callable[[], object], server_pid: int, shares: int = 1) -> Cost:
    """One share's cost. It counts all of Postgres, so no other server may be running."""
    url, directory = os.environ["PORTICO_TEST_DATABASE_URL"], Path(os.environ["PORTICO_TEST_POSTGRES_DIR"])
    pids = server_pid, int((directory / "data/postmaster.pid").read_text().split()[0])
    written = execute(url, WRITTEN).split("|")
    before = [cpu_ms(*pids), *map(float, written)]
    work()
    after = [cpu_ms(*pids), *map(float, execute(url, WRITTEN).split("|"))]
    return Cost(*((end - start) / shares for start, end in zip(before, after, strict=True)))
