"""Time `portico migrate` on finished tasks in the tables that the record of turns replaces."""

import argparse
import json
import subprocess
import time
import uuid

import echo_rows
from common import HERE, print_table
from harness.management import DEFAULT_RUN_MICROS, Json
from harness.portico import audit, binary, environment
from harness.postgres import execute, rows, scratch_database
from seeding import balance_books, numbers, random_uuid, replace_rows, selection, timed_uuid

MIGRATIONS = HERE.parent.parent / "migrations"
FIRST_TIMED = "0020"
# The tasks ended over half a day and are kept for a whole one, so none ages out during the run.
SPREAD_MS = 12 * 3_600_000
ORG, AGENT, CALLER = (uuid.uuid4() for _ in range(3))
TARIFF = {
    "run_micros": DEFAULT_RUN_MICROS,
    "tool_call_micros": 100,
    "input_micros_per_mtok": 0,
    "output_micros_per_mtok": 0,
}
LIMITS = {"task_ttl": "1d", "max_tasks": 4, "run_timeout": "30m", "pause_timeout": "7d"}
TERMS = json.dumps({"model": None, "source": "a2a", "tariff": TARIFF, **LIMITS})

OWNERS = f"""
    INSERT INTO org (id, name, created_at) VALUES ('{ORG}', 'Acme', now());
    INSERT INTO account (org_id) VALUES ('{ORG}');
    INSERT INTO agent (id, org_id, slug, name, description, runtime, exposure, version, created_at)
    VALUES ('{AGENT}', '{ORG}', 'echo', 'Echo', '', '{{"kind": "echo"}}', '{json.dumps(LIMITS)}', 1, now());
    INSERT INTO caller (org_id, id, kind, name) VALUES ('{ORG}', '{CALLER}', 'key', 'Caller');
"""
SIZES = "SELECT pg_database_size(current_database()) AS bytes, pg_current_wal_lsn() - '0/0' AS wal_bytes"


def apply_earlier_migrations(database_url: str) -> None:
    script = "SET client_min_messages = warning;"
    script += "CREATE TABLE seaql_migrations (version varchar PRIMARY KEY, applied_at bigint NOT NULL);"
    for file in sorted(MIGRATIONS.glob("*.sql")):
        if file.name < FIRST_TIMED:
            noted = f"INSERT INTO seaql_migrations VALUES ('{file.stem}', extract(epoch FROM now()))"
            script += f"BEGIN;\n{file.read_text()}\n;{noted}; COMMIT;\n"
    execute(database_url, script)


def calls(tasks: int, end_ms: int) -> str:
    """SQL for a row `c` for each call."""
    ms = f"{end_ms - SPREAD_MS} + n * {SPREAD_MS} / {tasks}"
    at = f"timestamptz 'epoch' + ({ms}) * interval '1 ms'"
    ids = {"task_id": timed_uuid(ms, 1), "conversation_id": timed_uuid(ms, 2)}
    ids |= {"message_id": random_uuid(3), "claim": random_uuid(4)}
    return f"(SELECT * FROM {numbers(tasks, at=at, accepted_at=f'{at} - make_interval(secs => 0.008)', **ids)}) c"


def seed(database_url: str, source: str) -> None:
    shared = {
        **{"org_id": f"'{ORG}'", "agent_id": f"'{AGENT}'", "root_agent_id": f"'{AGENT}'"},
        **{"caller_id": f"'{CALLER}'", "quota_id": f"'{CALLER}'", "task_id": "task_id", "turn": "1"},
        **{"conversation_id": "conversation_id", "context_id": "conversation_id"},
        **{"source": "'a2a'", "state": "'completed'", "created_at": "at"},
    }
    task = {
        **{"id": "task_id", "status_at": "at", "started_at": "accepted_at", "due_at": "at + interval '24 hours'"},
        **{"last_seq": "3", "queue_position": "n", "epoch": "1", "crashes": "0", "held_micros": "0"},
        **{"terms": f"'{TERMS}'", "meter": "'{}'", "claims": "ARRAY[claim]"},
        **dict.fromkeys(("open", "leased", "recovered", "reprieved"), "false"),
        **dict.fromkeys(("parent_id", "checkpoint", "resend_digests"), "NULL"),
    }
    body = f"CASE seq WHEN 1 THEN {echo_rows.RECEIVED} WHEN 2 THEN {echo_rows.ARTIFACT} ELSE {echo_rows.COMPLETED} END"
    usage = {
        **{name: str(micros) for name, micros in TARIFF.items()},
        **dict.fromkeys(("input_tokens", "output_tokens", "tool_calls"), "0"),
        **{"model": "NULL", "estimated": "false", "cost_micros": str(DEFAULT_RUN_MICROS)},
    }
    tables = {
        "task": task,
        "task_event": {"seq": "seq", "is_artifact": "seq = 2", "body": body},
        "request_claim": {"digest": "claim", "content": "message_id", "expires_at": "NULL"},
        "conversation": {"id": "conversation_id", "title": f"'A2A · {echo_rows.QUESTION}'", "delegated": "false"},
        "conversation_turn": {"position": "n", "request": f"'{echo_rows.PARTS}'", "reply": f"'{echo_rows.PARTS}'"},
        "usage": usage,
        "ledger_entry": {"id": "n + 1", "kind": "'charge'", "amount_micros": f"-{DEFAULT_RUN_MICROS}"},
    }
    sources = {"task_event": f"{source} LEFT JOIN generate_series(1, 3) seq ON true"}
    execute(database_url, OWNERS)
    queries = {
        table: selection(database_url, table, sources.get(table, source), shared | {"reference": "NULL"} | values)
        for table, values in tables.items()
    }
    replace_rows(database_url, queries)
    balance_books(database_url, str(ORG))
    last_position = "SELECT setval(pg_get_serial_sequence('conversation_turn', 'position'), count(*)) FROM task"
    execute(database_url, f"{last_position}; CHECKPOINT")


def check(database_url: str, source: str, tasks: int) -> None:
    whole = rf"""
        SELECT count(*) FROM turn t JOIN {source} USING (task_id)
        WHERE closes AND state = 'completed' AND (first_seq, last_seq) = (1, 3) AND t.position = n AND t.claim = c.claim
            AND t.message_id = '"' || c.message_id || '"' AND message_key = id_key(org_id, t.message_id)
            AND (t.accepted_at, ended_at, expires_at) = (c.accepted_at, at, at + interval '24 hours')
            AND events = {echo_rows.RECEIVED} || E'\n\n' || {echo_rows.COMPLETED} || E'\n'
            AND artifacts = E'\n' || {echo_rows.ARTIFACT} || E'\n\n'"""
    charges = f"SELECT count(*) FROM ledger_entry e JOIN {source} USING (task_id) WHERE e.id = n + 1"
    counts = {
        "whole turns": (whole, tasks),
        "charges with their ids": (charges, tasks),
        "counted tasks": ("SELECT sum(tasks) FROM task_count", tasks),
        "tallied runs": ("SELECT sum(runs) FROM run_tally", tasks),
        **{table: (f"SELECT count(*) FROM {table}", tasks) for table in ("turn", "conversation", "usage")},
        **{table: (f"SELECT count(*) FROM {table}", 0) for table in ("open_task", "task_event", "request_claim")},
    }
    for name, (query, expected) in counts.items():
        if (found := execute(database_url, query).strip()) != str(expected):
            raise RuntimeError(f"{name}: {found} after the migration, but expected {expected}")


def sizes(database_url: str) -> Json:
    return rows(database_url, SIZES)[0]


def measure(tasks: int) -> None:
    with scratch_database() as url:
        env, source = environment(url), calls(tasks, int(time.time() * 1000))
        apply_earlier_migrations(url)
        seed(url, source)
        before, began = sizes(url), time.monotonic()
        subprocess.run([binary(env), "migrate"], env=env, check=True)
        seconds, after = time.monotonic() - began, sizes(url)
        byte_counts = (before["bytes"], after["bytes"], after["wal_bytes"] - before["wal_bytes"])
        print_table(
            ["Tasks", "portico migrate", "Database before", "After", "WAL"],
            [f"{tasks:,}", f"{seconds:.1f} s", *(f"{size / 1e9:.2f} GB" for size in byte_counts)],
        )
        check(url, source, tasks)
        audit(env)
    print("\nEvery task has its turn, with its events and its claim, and every charge its id. The audit passed.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="tests/bench/run migration", description=__doc__)
    parser.add_argument("--tasks", type=int, default=1_000_000, help="(default: 1,000,000)")
    measure(parser.parse_args().tasks)
