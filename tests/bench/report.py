"""Time a month's usage reports and statement over millions of usage rows, and the calls that run beside them."""

import argparse
import itertools
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta
from functools import partial

from common import CREDIT_MICROS, ECHO, WARM_UP_SECONDS, Customer, Target, medians, print_table
from harness.management import Json, Organization
from harness.portico import environment, running_replica
from harness.postgres import execute, rows, scratch_database
from harness.processes import server_log
from seeding import balance_books, defaults, numbers, replace_rows, selection, uuid_of

AGENTS, CALLERS, TEAMS = 20, 200, 30
TURNS_PER_USER = 50
GROUPS = ("source", "agent", "caller", "model", "day")
REPEATS = 9
CALL_ROUNDS = 7
MOST_MS = 300
LAST_DAY = datetime.now(UTC).date().replace(day=1) - timedelta(days=1)
FIRST_DAY: date = LAST_DAY.replace(day=1)
USAGE = f"/usage?from={FIRST_DAY}&to={LAST_DAY}&limit=1000&group_by="
# Not a whole month, so end users are read day by day.
MOST_DAYS = USAGE.replace(f"from={FIRST_DAY}", f"from={FIRST_DAY + timedelta(days=1)}")
STATEMENT = f"/statements/{FIRST_DAY:%Y-%m}"

ADD_CALLERS = f"""
    INSERT INTO caller (org_id, id, kind, name)
    SELECT :'org', {uuid_of("n")}, 'key', 'Key ' || n FROM {numbers(CALLERS)};
    INSERT INTO label_set
    SELECT :'org', {uuid_of("n")}, jsonb_build_object('team', 'Team ' || n % {TEAMS}, 'app', 'App ' || n)
    FROM {numbers(CALLERS)};
    ANALYZE caller, label_set;
"""

LATER_DAY_COLUMNS = """, 0, 0, 0, sum(provider_cost_micros), count(*), 0, max(created_at),
    coalesce(max(created_at) FILTER (WHERE label_set_id IS NULL AND end_user IS NULL), '-infinity')"""
SUMS = """max(created_at), count(*), 0, total(input_tokens), total(output_tokens), total(tool_calls),
    total(cost_micros), total(provider_cost_micros), 0, 0, 0, 0, 0"""
WHO = "agent_id, caller_id, source, model, label_set_id"
# Within a day or a month the end users' rows are in no order, as they are when calls write them.
TOTALS = {
    "attributed_day": f"""
        SELECT org_id, utc_day(created_at) AS day, {WHO}, end_user IS NOT NULL AS has_user, {SUMS} FROM usage
        WHERE label_set_id IS NOT NULL OR end_user IS NOT NULL GROUP BY org_id, day, {WHO}, has_user""",
    "end_user_total": f"""
        WITH spans (is_month, day, next) AS (
            SELECT false, date '{FIRST_DAY}' + n, date '{FIRST_DAY}' + n + 1
            FROM generate_series(0, {LAST_DAY.day - 1}) n
            UNION ALL SELECT true, '{FIRST_DAY}', date '{LAST_DAY}' + 1
        )
        SELECT totals.* FROM org, spans, LATERAL (
            SELECT org_id, day, is_month, end_user, {WHO}, {SUMS} FROM usage
            WHERE org_id = org.id AND end_user IS NOT NULL
                AND created_at >= day::timestamp AT TIME ZONE 'UTC' AND created_at < next::timestamp AT TIME ZONE 'UTC'
            GROUP BY org_id, end_user, {WHO} ORDER BY min(created_at)
        ) totals""",
}


def seed(database_url: str, org: Organization, agent_ids: list[str], count: int) -> None:
    """Last month's turns, evenly spread. Each caller uses one agent, from both sources and with three models.

    Nine in ten callers have labels, and ten in eleven turns an end user, who comes back all month to one caller.
    """
    agent = f"('{{{','.join(agent_ids)}}}'::uuid[])[1 + n % {AGENTS}]"
    spacing = f"interval '{LAST_DAY.day * 86_400_000_000 // count} microseconds'"
    turn = {"org_id": f"'{org.id}'", "task_id": uuid_of("n"), "turn": "1"}
    turn |= {"created_at": f"timestamptz '{FIRST_DAY} 00:00Z' + (n - 1) * {spacing}"}
    cost = "1000 + 100 * (n % 3) + n % 997 + 5 * (n % 101)"
    users = max(count // TURNS_PER_USER // CALLERS, 1) * CALLERS
    usage = {
        **defaults(database_url, "usage"),
        **turn,
        "label_set_id": f"CASE WHEN n % 10 > 0 THEN {uuid_of(f'1 + n % {CALLERS}')} END",
        "end_user": f"CASE WHEN n % 11 > 0 THEN 'user-' || to_hex(hashint8extended(n % {users}, 1)) END",
        **{"priced": "true", "provider_cost_micros": "3 * (n % 997) + 15 * (n % 101)"},
        **{"agent_id": agent, "root_agent_id": agent, "caller_id": uuid_of(f"1 + n % {CALLERS}")},
        "source": "CASE n % 7 WHEN 0 THEN 'chat' ELSE 'a2a' END",
        "model": "(ARRAY['small', 'medium', 'large'])[1 + n % 3]",
        **{"input_tokens": "n % 997", "output_tokens": "n % 101", "tool_calls": "n % 3", "estimated": "false"},
        **{"input_micros_per_mtok": "1000000", "output_micros_per_mtok": "5000000"},
        **{"run_micros": "1000", "tool_call_micros": "100", "cost_micros": cost},
        **{"failed": "false", "reason": "NULL", "duration_ms": "500 + n % 997", "first_text_ms": "100 + n % 101"},
    }
    charge = turn | {"id": "n + 1", "kind": "'charge'", "amount_micros": f"-({cost})", "reference": "NULL"}
    queries = {
        table: selection(database_url, table, numbers(count), values)
        for table, values in {"usage": usage, "ledger_entry": charge}.items()
    }
    replace_rows(database_url, queries)
    execute(database_url, ADD_CALLERS, org=org.id)
    balance_books(database_url, org.id, LATER_DAY_COLUMNS)
    replace_rows(database_url, TOTALS)


def pages(org: Organization, path: str) -> list[Json]:
    found = [org.api.call("GET", path)]
    while cursor := found[-1]["next_cursor"]:
        found.append(org.api.call("GET", f"{path}&cursor={cursor}"))
    return found


def check_reports(database_url: str, org: Organization, count: int) -> None:
    (ledger,) = rows(database_url, "SELECT -sum(amount_micros) AS spent FROM ledger_entry WHERE kind = 'charge'")
    for group in ("", *GROUPS, "label:team", "user"):
        items = [item for page in pages(org, USAGE + group) for item in page["items"]]
        if [sum(item[total] for item in items) for total in ("runs", "cost_micros")] != [count, ledger["spent"]]:
            raise RuntimeError(f"the report by {group} does not add up to the ledger's charges")
    if (statement := org.api.call("GET", STATEMENT))["closing_balance_micros"] != CREDIT_MICROS - ledger["spent"]:
        raise RuntimeError(f"the statement does not agree with the ledger: {statement}")


def call_p50(target: Target, seconds: int, org: Organization, paths: list[str]) -> float:
    """While the reports at `paths`, if there are any, run back to back."""
    done = threading.Event()

    def keep_reporting() -> None:
        for path in itertools.takewhile(lambda _: not done.is_set(), itertools.cycle(paths)):
            org.api.call("GET", path)

    with ThreadPoolExecutor(1) as pool:
        reporting = pool.submit(keep_reporting)
        try:
            return target.load(1, seconds).p50_ms
        finally:
            done.set()
            reporting.result()


def call_p50_beside_busy_core(target: Target, seconds: int) -> float:
    """What it costs a call to lose one core to a program that never touches the database."""
    with subprocess.Popen([sys.executable, "-c", "while True: sorted(range(10**5), key=str)"]) as busy:
        try:
            return target.load(1, seconds).p50_ms
        finally:
            busy.kill()


def paths_by_user(org: Organization) -> dict[str, str]:
    by_user = pages(org, USAGE + "user")
    late = by_user[max(len(by_user) - 3, 0)]
    later_page = f"user&cursor={late['next_cursor'] or ''}"
    print(f"{sum(len(page['items']) for page in by_user) - 1:,} end users", file=sys.stderr)
    return {
        "Usage by user, a late page": USAGE + later_page,
        "Usage by user, of one team": USAGE + "user&label:team=Team+7",
        "Usage by user, without the first day": MOST_DAYS + "user",
        "Usage by user, without the first day, a late page": MOST_DAYS + later_page,
        "Usage by day, of one user": f"{USAGE}day&user={late['items'][-1]['user']}",
        "Usage by agent, of one team": USAGE + "agent&label:team=Team+7",
    }


def measure(count: int, seconds: int) -> None:
    groupings = (*GROUPS, "day,source", ",".join(GROUPS), "label:team", "label:team,day", "user", "user,day")
    paths = {"Usage in all": USAGE} | {f"Usage by {groups}": USAGE + groups for groups in groupings}
    paths["Statement"] = STATEMENT
    with (
        server_log() as log,
        scratch_database() as url,
        running_replica(environment(url, PORTICO_STARTER_CREDIT_MICROS="0"), log) as portico,
    ):
        org = Organization.sign_up(portico.url)
        agents = [org.api.call("POST", "/agents", {"name": f"Agent {n}", "runtime": ECHO})["id"] for n in range(AGENTS)]
        with portico.server.killed(signal.SIGTERM):
            seed(url, org, agents, count)
        check_reports(url, org, count)
        paths |= paths_by_user(org)

        def report_ms(path: str) -> float:
            began = time.perf_counter()
            org.api.call("GET", path)
            return (time.perf_counter() - began) * 1000

        times = dict(zip(paths, medians(list(paths.values()), report_ms, REPEATS), strict=True))
        customer = Customer(org)
        target = customer.echo("Portico")
        target.load(1, WARM_UP_SECONDS)
        calls = {
            "A call, alone": partial(call_p50, target, seconds, org, []),
            "A call, beside reports": partial(call_p50, target, seconds, org, list(paths.values())),
            "A call, beside a busy core": partial(call_p50_beside_busy_core, target, seconds),
        }
        call_times = dict(zip(calls, medians(list(calls.values()), lambda call: call(), CALL_ROUNDS), strict=True))
        customer.check_loads(target.loads)
        days = int(execute(url, f"SELECT count(*) FROM usage_day WHERE day <= '{LAST_DAY}'"))

    figures = times | call_times
    print_table(["Request", "p50"], *((name, f"{ms:.1f} ms") for name, ms in figures.items()))
    print(f"\n{count:,} usage rows in {days:,} daily totals. The reports agree with the ledger.")
    if max(times.values()) >= MOST_MS:
        sys.exit(f"error: a report took {MOST_MS} ms or more")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="tests/bench/run report", description=__doc__)
    parser.add_argument("--rows", dest="count", type=int, default=5_000_000, help="usage rows (default: 5,000,000)")
    parser.add_argument("--seconds", type=int, default=3, help="the length of each run of calls (default: 3)")
    measure(**vars(parser.parse_args()))
