"""A Postgres server that a test may stop, stall or fail over."""

import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from harness.postgres import execute, rows
from harness.processes import free_port, wait_until


def signal_all(process_ids: list[int], number: signal.Signals) -> None:
    for process_id in process_ids:
        with suppress(ProcessLookupError):
            os.kill(process_id, number)


@dataclass(frozen=True)
class Postgres:
    """`directory` holds `data` and `log`, and its owner runs the server. `url` is a superuser's."""

    directory: Path
    url: str

    @classmethod
    def scratch(cls) -> "Postgres":
        """The one that scratch_postgres.sh started."""
        return cls(Path(os.environ["PORTICO_TEST_POSTGRES_DIR"]), os.environ["PORTICO_TEST_DATABASE_URL"])

    def run(self, *command: str | Path) -> None:
        subprocess.run(command, user=self.directory.stat().st_uid, cwd="/", stdout=subprocess.DEVNULL, check=True)

    def pg_ctl(self, *arguments: str, data: str = "data") -> None:
        self.run("pg_ctl", "--timeout=300", "-D", self.directory / data, "--log", self.directory / "log", *arguments)

    def set(self, **settings: object) -> None:
        changes = "".join(f"ALTER SYSTEM SET {name} = '{value}';" for name, value in settings.items())
        execute(self.url, f"{changes} SELECT pg_reload_conf()")

    def freeze(self) -> list[int]:
        """Stop every process where it is. The first of the ids is the postmaster's."""
        postmaster = int((self.directory / "data/postmaster.pid").read_text().split()[0])
        os.kill(postmaster, signal.SIGSTOP)
        status = Path(f"/proc/{postmaster}/status")
        wait_until(lambda: "stopped" in status.read_text(), "the postmaster to stop")
        children = [int(child) for child in Path(f"/proc/{postmaster}/task/{postmaster}/children").read_text().split()]
        signal_all(children, signal.SIGSTOP)
        return [postmaster, *children]

    @contextmanager
    def stalled(self) -> Iterator[None]:
        processes = self.freeze()
        try:
            yield
        finally:
            signal_all(processes, signal.SIGCONT)

    @contextmanager
    def crashed(self) -> Iterator[None]:
        """Stop it with no checkpoint. On leaving it starts again, and recovers from its log."""
        self.pg_ctl("stop", "--mode=immediate")
        try:
            yield
        finally:
            self.pg_ctl("start")

    @contextmanager
    def standby(self) -> Iterator["Failover"]:
        """Run a synchronous standby, which has every commit that a client was told of."""
        backup = ["--checkpoint=fast", "--no-sync", "--write-recovery-conf", "--pgdata", str(self.directory / "next")]
        self.run("pg_basebackup", "--dbname", self.url, *backup)
        self.pg_ctl("start", f"--options=-p {free_port()}", data="next")
        failover = Failover(self, [])
        try:
            self.set(synchronous_standby_names="*")
            in_sync = "SELECT FROM pg_stat_replication WHERE sync_state = 'sync' AND state = 'streaming'"
            wait_until(lambda: bool(rows(self.url, in_sync)), "the standby to catch up")
            yield failover
        finally:
            signal_all(failover.silent_backends, signal.SIGKILL)
            if (self.directory / "next").exists():
                self.pg_ctl("stop", "--mode=immediate", data="next")
            shutil.rmtree(self.directory / "former", ignore_errors=True)


@dataclass
class Failover:
    postgres: Postgres
    silent_backends: list[int]

    def lose_primary(self) -> None:
        """Its connections stay open and say nothing. Its address leads to the standby, which is still read-only."""
        postmaster, *self.silent_backends = self.postgres.freeze()
        os.kill(postmaster, signal.SIGKILL)
        directory = self.postgres.directory
        self.postgres.pg_ctl("stop", "--mode=fast", data="next")
        (directory / "data").rename(directory / "former")
        (directory / "next").rename(directory / "data")
        self.postgres.pg_ctl("start", f"--options=-p {urlsplit(self.postgres.url).port}")

    def promote(self) -> None:
        self.postgres.pg_ctl("promote")


@contextmanager
def private_postgres() -> Iterator[Postgres]:
    """A server of its own, for a test whose faults must not reach the others."""
    with tempfile.TemporaryDirectory(prefix="portico-postgres.", dir="/tmp") as name:
        port, password = free_port(), os.urandom(16).hex()
        postgres = Postgres(directory := Path(name), f"postgres://postgres:{password}@127.0.0.1:{port}/postgres")
        (directory / "password").write_text(password)
        if os.geteuid() == 0:
            shutil.chown(directory, "nobody")
        login = ["--username=postgres", "--auth=md5", f"--pwfile={directory}/password"]
        postgres.run("initdb", "-D", directory / "data", *login, "--encoding=UTF8", "--locale=C.UTF-8", "--no-sync")
        with (directory / "data/postgresql.conf").open("a") as settings:
            settings.write(f"listen_addresses='127.0.0.1'\nport={port}\nunix_socket_directories=''\n")
        postgres.pg_ctl("start")
        try:
            yield postgres
        finally:
            postgres.pg_ctl("stop", "--mode=immediate")
