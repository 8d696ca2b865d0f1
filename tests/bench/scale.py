"""Time searches, lists and statistics over a month of one organization's turns, and its calls a second."""

import argparse
import itertools
import json
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import IO
from urllib.parse import urlsplit

from common import CONNECTIONS, WARM_UP_SECONDS, Customer, Target, medians, percentile, print_table
from harness.management import Api, ApiError, Organization
from harness.portico import Portico, audit, environment, running_portico, running_replica
from harness.postgres import execute
from harness.processes import server_log
from scale_queries import PARTS, Queries, Query, WrongAnswerError
from scale_seed import BUSY_CALLER, Caller, seed
from seeding import timed

DATABASE = "scale"
ALL_PARTS = (*PARTS, "calls")
MOST_MS = 100
LEAST_SHARE = 0.8
# The server's key and its admin's password, which a later run on a kept database needs too.
SECRETS = ("PORTICO_SECRET_KEY", "PORTICO_ADMIN_PASSWORD")


@contextmanager
def seeded_portico(log: IO[str], turns: int) -> Iterator[tuple[Portico, Organization, list[Caller]]]:
    """Seeds the database, unless an earlier run has finished doing so."""
    server_url = os.environ["PORTICO_TEST_DATABASE_URL"]
    url = urlsplit(server_url)._replace(path=f"/{DATABASE}").geturl()
    facts_file = Path(os.environ["PORTICO_TEST_POSTGRES_DIR"]) / "scale.json"
    facts = json.loads(facts_file.read_text()) if facts_file.exists() else None
    if not facts:
        execute(server_url, f"SET client_min_messages = warning; DROP DATABASE IF EXISTS {DATABASE}")
        execute(server_url, f"CREATE DATABASE {DATABASE}")
    env = environment(url, **(facts["secrets"] if facts else {}))
    with running_replica(env, log) as portico:
        login = {"email": "owner@example.com", "password": env["PORTICO_ADMIN_PASSWORD"]}
        token = Api(portico.url).call("POST", f"/api/v1/auth/{'login' if facts else 'signup'}", login)["token"]
        orgs = Api(f"{portico.url}/api/v1/orgs", token)
        org_id = facts["org"] if facts else orgs.call("POST", "", {"name": "Acme"})["id"]
        org = Organization(org_id, orgs.under(f"/{org_id}"))
        if facts:
            callers = [Caller(**caller) for caller in facts["callers"]]
        else:
            with timed("Seeding, in all"):
                callers = seed(portico, org, turns)
            secrets = {name: env[name] for name in SECRETS}
            facts_file.write_text(json.dumps({"secrets": secrets, "org": org_id, "callers": [*map(asdict, callers)]}))
            with timed("The audit"):
                audit(env)
        yield portico, org, callers


def times_ms(queries: list[Query], repeats: int) -> list[float]:
    times = []
    for query in itertools.islice(itertools.cycle(queries), repeats):
        began = time.perf_counter()
        try:
            answer = query.send()
            times.append((time.perf_counter() - began) * 1000)
            query.check(answer)
        except (ApiError, WrongAnswerError) as error:
            raise WrongAnswerError(f"{query.request}: {error}") from None
    return times


def measure_queries(queries: Queries, repeats: int, parts: list[str]) -> list[str]:
    """Gives what was wrong or slow."""
    problems = []
    print_table([f"Request, over {queries.turns:,} turns", "p50", "p95"])
    for name, each in queries.named(parts, repeats):
        try:
            times = times_ms(each, repeats)
        except WrongAnswerError as error:
            problems.append(str(error))
            print(f"| {name} | wrong | wrong |", flush=True)
            continue
        print(f"| {name} | {percentile(times, 50):.1f} ms | {percentile(times, 95):.1f} ms |", flush=True)
        if percentile(times, 95) >= MOST_MS:
            problems.append(f"p95 is {MOST_MS} ms or more: {name}, such as {each[0].request}")
    return problems


def measure_rate(log: IO[str], full: Portico, org: Organization, caller: Caller, seconds: int) -> list[str]:
    with running_portico(log) as empty:
        customers = [Customer.of(empty), Customer(org)]
        targets = [customers[0].echo("Empty"), Target("Full", caller.endpoint_url(full), caller.key)]
        for target in targets:
            target.rate(min(seconds, WARM_UP_SECONDS))
        empty_rate, full_rate = medians(targets, lambda target: target.rate(seconds))
        for customer, target in zip(customers, targets, strict=True):
            customer.check_loads(target.loads)
    size = int(execute(full.database_url, f"SELECT pg_database_size('{DATABASE}') - pg_table_size('seeded_call')"))
    print_table(
        ["Database", f"Calls/s, {CONNECTIONS} connections"],
        ["Empty", f"{empty_rate:,.0f}"],
        [f"Full, {size / 1e9:.1f} GB", f"{full_rate:,.0f}"],
        ["Full ÷ empty", f"{full_rate / empty_rate:.0%}"],
    )
    return [] if full_rate >= LEAST_SHARE * empty_rate else [f"the full database's rate is under {LEAST_SHARE:.0%}"]


def measure(options: argparse.Namespace) -> None:
    with server_log() as log, seeded_portico(log, options.turns) as (portico, org, callers):
        problems = []
        if parts := [part for part in PARTS if part in options.only]:
            problems += measure_queries(Queries(portico, org, callers), options.repeats, parts)
        if "calls" in options.only:
            problems += measure_rate(log, portico, org, callers[BUSY_CALLER], options.seconds)
        if options.wait:
            print(f"\nDatabase: {portico.database_url}\nAPI: {org.api.url}\nToken: {org.api.token}", flush=True)
            print(f"Ctrl-C, or SIGTERM to process {os.getpid()}, ends the run.", flush=True)
            ends = {signal.SIGINT, signal.SIGTERM}
            signal.pthread_sigmask(signal.SIG_BLOCK, ends)
            signal.sigwait(ends)
        if problems:
            log.seek(0)
            sys.stderr.writelines(itertools.islice((line for line in log if "WARN" in line or "ERROR" in line), 40))
        # From in here, because Ctrl-C reaches the server too, and its exit is then no error.
        sys.exit("\n".join(f"error: {problem}" for problem in problems) or None)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="tests/bench/run scale", description=__doc__, allow_abbrev=False)
    parser.add_argument("--turns", type=int, default=5_000_000, help="at least 1,000 (default: 5,000,000)")
    parser.add_argument("--repeats", type=int, default=100, help="of each kind of request (default: 100)")
    parser.add_argument("--seconds", type=int, default=10, help="the length of each run of calls (default: 10)")
    parser.add_argument("--only", nargs="+", choices=ALL_PARTS, default=ALL_PARTS, help="measure only these")
    # tests/bench/run acts on this one, since it starts Postgres.
    parser.add_argument("--keep", metavar="DIRECTORY", help="keep Postgres there, and seed only if it is new")
    parser.add_argument("--wait", action="store_true", help="leave the servers up at the end, and print their URLs")
    measure(parser.parse_args())
