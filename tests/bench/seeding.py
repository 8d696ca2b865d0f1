"""Fills tables with millions of rows, as cheaply as Postgres allows."""

import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

from common import CREDIT_MICROS
from harness.postgres import execute, rows

# What to drop before a load, foreign keys first, and to make again after it.
KEYS_AND_INDEXES = """
    SELECT contype <> 'f' AS is_index,
        format('ALTER TABLE %s DROP CONSTRAINT %I;', conrelid::regclass, conname) AS drop,
        format('ALTER TABLE %s ADD CONSTRAINT %I %s', conrelid::regclass, conname, pg_get_constraintdef(oid))
            || CASE contype WHEN 'f' THEN ' NOT VALID;' ELSE ';' END AS make
    FROM pg_constraint WHERE contype IN ('p', 'u', 'f') AND ARRAY[conrelid, confrelid]::regclass[] && '{tables}'
    UNION ALL
    SELECT true, format('DROP INDEX %s;', indexrelid::regclass), pg_get_indexdef(indexrelid) || ';' FROM pg_index
    WHERE indrelid = ANY('{tables}'::regclass[]) AND indexrelid NOT IN (SELECT conindid FROM pg_constraint)
    ORDER BY is_index
"""

# Rows that follow a TRUNCATE in its transaction skip the write-ahead log. `replica` lets it past the ledger's trigger.
# A scan that joined another one half way would store its rows out of order.
LOAD = """
    SET session_replication_role = replica; SET synchronize_seqscans = off;
    BEGIN; TRUNCATE {table}; INSERT INTO {table} OVERRIDING SYSTEM VALUE {query}; COMMIT;
    VACUUM {table};
"""

BOOKS = f"""
    SET work_mem = '256MB';
    TRUNCATE usage_day;
    INSERT INTO usage_day
    SELECT org_id, utc_day(created_at), agent_id, root_agent_id, caller_id, source, model,
        count(*), 0, sum(input_tokens), sum(output_tokens), sum(tool_calls), sum(cost_micros) :more_columns
    FROM usage GROUP BY 1, 2, 3, 4, 5, 6, 7;
    INSERT INTO ledger_entry (org_id, id, kind, amount_micros, reference, created_at) OVERRIDING SYSTEM VALUE
    SELECT :'org', 1, 'credit', {CREDIT_MICROS}, 'bench', min(created_at) FROM usage WHERE org_id = :'org';
    SELECT setval(pg_get_serial_sequence('ledger_entry', 'id'), max(id)) FROM ledger_entry WHERE org_id = :'org';
    UPDATE account SET balance_micros = {CREDIT_MICROS} - (SELECT sum(cost_micros) FROM usage_day);
    ANALYZE usage_day;
"""


def uuid_of(number: str) -> str:
    """SQL for ids that sort as their numbers do, and before Portico's own, as older rows' ids would."""
    return f"encode(int8send({number}) || int8send({number}), 'hex')::uuid"


def random_uuid(seed: int) -> str:
    """SQL for ids that are scattered over their index. The same `n` and seed give the same id."""
    return f"encode(int8send(hashint8extended(n, {seed})) || int8send(hashint8extended(n, -{seed})), 'hex')::uuid"


def timed_uuid(ms: str, seed: int) -> str:
    """SQL for ids that begin with a time in Unix milliseconds, as Portico's own do."""
    return f"encode(int8send(({ms}) << 16 | {0x7000 + seed}) || int8send(hashint8extended(n, {seed})), 'hex')::uuid"


def numbers(count: int, **derived: str) -> str:
    """SQL for rows with `n` from 1 to `count`, and columns that are worked out from it once."""
    columns = "".join(f", {value} AS {name}" for name, value in derived.items())
    # In a select list the series is streamed. In FROM it would first be written to disk.
    return f"(SELECT n{columns} FROM (SELECT generate_series(1, {count}::bigint) AS n) series OFFSET 0) numbers"


@contextmanager
def timed(what: str) -> Iterator[None]:
    began = time.monotonic()
    yield
    print(f"{what}: {time.monotonic() - began:.0f} s", file=sys.stderr)


def selection(database_url: str, table: str, source: str, values: dict[str, str]) -> str:
    """A query for the table's rows. A column that `values` leaves out comes from `t` in the source."""
    columns = f"""
        SELECT attname AS name, format_type(atttypid, atttypmod) AS type FROM pg_attribute
        WHERE attrelid = '{table}'::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum"""
    fields = (
        f"({values.get(column['name'], 't.' + column['name'])})::{column['type']} AS {column['name']}"
        for column in rows(database_url, columns)
    )
    return f"SELECT {', '.join(fields)} FROM {source}"


def defaults(database_url: str, table: str) -> dict[str, str]:
    """SQL for each column's default."""
    columns = f"""
        SELECT column_name AS name, coalesce(column_default, 'NULL') AS value FROM information_schema.columns
        WHERE table_schema = 'public' AND table_name = '{table}'"""
    return {column["name"]: column["value"] for column in rows(database_url, columns)}


def replace_rows(database_url: str, queries: dict[str, str]) -> None:
    """Give each table the rows of its query. Foreign keys hold again afterwards, but are not checked for these rows."""
    keys = rows(database_url, KEYS_AND_INDEXES.format(tables=f"{{{','.join(queries)}}}"))
    execute(database_url, "".join(key["drop"] for key in keys))
    run = partial(execute, database_url)
    with ThreadPoolExecutor() as pool, timed("Seeding"):
        list(pool.map(run, (LOAD.format(table=table, query=query) for table, query in queries.items())))
    with ThreadPoolExecutor() as pool, timed("Indexing"):
        list(pool.map(run, ("SET maintenance_work_mem = '512MB';" + key["make"] for key in keys if key["is_index"])))
        run("".join(key["make"] for key in keys if not key["is_index"]) + "ANALYZE; CHECKPOINT")


def balance_books(database_url: str, org_id: str, more_columns: str = "") -> None:
    """Add the daily totals, the credit and the balance that go with seeded charges, whose ids must start at 2.

    `more_columns` fills those of `usage_day` that follow `cost_micros`.
    """
    with timed("Daily totals"):
        execute(database_url, BOOKS, org=org_id, more_columns=more_columns)
