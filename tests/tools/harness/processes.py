"""Server processes on loopback."""

import os
import random
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

# Generous, because it only bounds a failure: nothing here measures speed.
PATIENCE_SECONDS = 60
DRAIN_SECONDS = 6

# Everything is on loopback, so the environment's proxies do not apply.
direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

# Below the range that outgoing connections use, so that none takes a server's port while it restarts.
# pytest's workers each take a share of their own.
_worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_share = range(12_000 + _worker, 32_000, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1")))
_ports = iter(random.sample(_share, len(_share)))


def free_port() -> int:
    for port in _ports:
        with socket.socket() as listener, suppress(OSError):
            listener.bind(("127.0.0.1", port))
            return port
    raise RuntimeError("no port is free")


@contextmanager
def server_log() -> Iterator[IO[str]]:
    """A log for servers, whose end is shown on failure."""
    with tempfile.TemporaryFile("a+") as log:
        try:
            yield log
        except Exception:
            log.seek(0)
            sys.stderr.writelines(log.readlines()[-40:])
            raise


def wait_until(condition: Callable[[], bool], what: str, seconds: float = PATIENCE_SECONDS) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.05)


def stop(process: subprocess.Popen[str]) -> None:
    process.terminate()
    # A second signal tells Portico not to wait for what a test has left unfinished.
    with suppress(subprocess.TimeoutExpired):
        process.wait(DRAIN_SECONDS)
    process.terminate()
    try:
        process.wait(PATIENCE_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
        raise


@dataclass
class Server:
    launch: Callable[[], subprocess.Popen[str]]
    ready_url: str
    process: subprocess.Popen[str]

    def check_alive(self) -> None:
        if self.process.poll() is not None:
            raise RuntimeError(f"{self.process.args!r} exited with status {self.process.returncode}")

    def is_ready(self) -> bool:
        self.check_alive()
        try:
            direct.open(self.ready_url, timeout=PATIENCE_SECONDS).close()
        except OSError:
            return False
        return True

    def resident_megabytes(self, peak: bool = False) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text().split()
        return int(status[status.index("VmHWM:" if peak else "VmRSS:") + 1]) * 1024 / 1e6

    @contextmanager
    def killed(self, by: signal.Signals = signal.SIGKILL) -> Iterator[None]:
        """End the server with a signal, and start it again on leaving."""
        self.check_alive()
        self.process.send_signal(by)
        self.process.wait(PATIENCE_SECONDS)
        try:
            yield
        finally:
            self.start_again()

    def start_again(self) -> None:
        self.process = self.launch()
        wait_until(self.is_ready, self.ready_url)


@contextmanager
def serving(
    command: Sequence[str | Path], ready_url: str, env: Mapping[str, str] | None = None, log: IO[str] | None = None
) -> Iterator[Server]:
    """Run a server, entering once `ready_url` answers. It is an error for the server to exit by itself."""

    def launch() -> subprocess.Popen[str]:
        return subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, text=True)

    server = Server(launch, ready_url, launch())
    try:
        wait_until(server.is_ready, ready_url)
        yield server
        server.check_alive()
    finally:
        stop(server.process)
