"""The scratch Postgres that scratch_postgres.sh starts, and databases in it."""

import json
import os
import subprocess
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit


def execute(database_url: str, script: str, **variables: object) -> str:
    """Run SQL through psql, stopping at the first error. The script reads a variable as `:name` or `:'name'`."""
    command = ["psql", "--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--set=ON_ERROR_STOP=1", database_url]
    command += [f"--set={name}={value}" for name, value in variables.items()]
    return subprocess.run(command, input=script, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout


def rows(database_url: str, query: str) -> list[dict[str, Any]]:
    return list(json.loads(execute(database_url, f"SELECT coalesce(json_agg(found), '[]') FROM ({query}) found")))


@contextmanager
def scratch_database() -> Iterator[str]:
    """Yield the URL of a new, empty database."""
    server_url = os.environ["PORTICO_TEST_DATABASE_URL"]
    name = f"scratch_{uuid.uuid4().hex}"
    execute(server_url, f"create database {name}")
    try:
        yield urlsplit(server_url)._replace(path=f"/{name}").geturl()
    finally:
        execute(server_url, f"drop database {name} with (force)")
