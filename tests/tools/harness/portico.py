"""The `portico` binary, serving on a database of its own."""

import base64
import os
import secrets
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO

from harness.management import Api
from harness.postgres import scratch_database
from harness.processes import Server, free_port, serving


@dataclass(frozen=True)
class Portico:
    url: str
    platform: Api
    server: Server
    env: Mapping[str, str]

    @property
    def database_url(self) -> str:
        return self.env["PORTICO_DATABASE_URL"]


def environment(database_url: str, **settings: str) -> dict[str, str]:
    """What the replicas on one database share: open sign-up, and any further `settings`."""
    return {
        # A developer's own settings must not reach the server under test.
        **{name: value for name, value in os.environ.items() if not name.startswith("PORTICO_")},
        "PORTICO_DATABASE_URL": database_url,
        "PORTICO_SECRET_KEY": base64.b64encode(secrets.token_bytes(32)).decode(),
        "PORTICO_ADMIN_EMAIL": "admin@example.com",
        "PORTICO_ADMIN_PASSWORD": secrets.token_hex(16),
        "PORTICO_SIGNUP": "open",
        "PORTICO_EGRESS_ALLOW": "127.0.0.1/32",
        **settings,
    }


def binary(env: Mapping[str, str]) -> str:
    """The build under test, unless the server's own settings name another."""
    return env.get("PORTICO_BIN") or os.environ["PORTICO_BIN"]


@contextmanager
def running_replica(env: Mapping[str, str], log: IO[str] | None = None, flags: Sequence[str] = ()) -> Iterator[Portico]:
    address = f"127.0.0.1:{free_port()}"
    url = f"http://{address}"
    admin = {"email": env["PORTICO_ADMIN_EMAIL"], "password": env["PORTICO_ADMIN_PASSWORD"]}
    command = [binary(env), "serve", *flags]
    with serving(command, f"{url}/ready", {"PORTICO_LISTEN": address, **env}, log) as server:
        token = Api(url).call("POST", "/api/v1/auth/login", admin)["token"]
        yield Portico(url, Api(f"{url}/api/platform", token), server, env)


def audit(env: Mapping[str, str]) -> None:
    outcome = subprocess.run([binary(env), "audit"], env=env, capture_output=True, text=True)
    if outcome.returncode != 0:
        raise RuntimeError(f"portico audit failed:\n{outcome.stdout}{outcome.stderr}")


@contextmanager
def running_portico(log: IO[str] | None = None, flags: Sequence[str] = (), **settings: str) -> Iterator[Portico]:
    """Serve PORTICO_BIN on a new database. Its books are audited once it has stopped."""
    with scratch_database() as database_url:
        env = environment(database_url, **settings)
        with running_replica(env, log, flags) as portico:
            yield portico
        audit(env)
