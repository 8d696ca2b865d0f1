"""Gives one organization a month of calls, with every row that real ones would have left."""

import signal
import time
from dataclasses import dataclass

import echo_rows
from common import ECHO, HIGH_LIMITS
from harness.management import Organization
from harness.portico import Portico
from harness.postgres import execute
from harness.processes import wait_until
from harness.wire import request, rpc, saying
from seeding import balance_books, numbers, random_uuid, replace_rows, selection, timed, timed_uuid

AGENTS, CALLERS = 20, 200
MONTH_MS = 30 * 86_400_000
# Each caller uses one agent. The first two make 6% of the calls each, and the rest share the others.
BIG_CALLER, LAPSED_CALLER, BUSY_CALLER = 0, 1, 2
# The big caller's agent has the long one. It is under a month, so that its tasks are aging out too.
LONG_TTL_SECONDS, TTL_SECONDS = 28 * 86_400, 1800
# Fewer than a page, so that a search for them cannot stop early.
RARE_REASON, RARE_FAILURES = "OUTPUT_LIMIT", 40
TALLY_PATIENCE_SECONDS = 900

TOTALS = """
    SET work_mem = '256MB';
    SELECT setval(pg_get_serial_sequence('turn', 'position'), max(n)) FROM seeded_call;
    TRUNCATE task_count, run_tally, run_total;
    INSERT INTO task_count (caller_id, agent_id, ttl_seconds, start, state, tasks)
    SELECT caller_id, agent_id, ttl_seconds, stretch_start(at, ttl_seconds), state, count(*)
    FROM seeded_call WHERE at + ttl_seconds * interval '1 s' > now() GROUP BY 1, 2, 3, 4, 5;
    INSERT INTO run_tally (org_id, source, at, agent_id, caller_id, reason, runs, failed, durations, first_texts)
    SELECT :'org', 'a2a', date_bin('1 hour', at, '2000-01-01Z'), agent_id, caller_id, reason, count(*), count(reason),
        string_agg(int4send(duration_ms) || int4send(1), ''),
        coalesce(string_agg(int4send(first_text_ms) || int4send(1), ''), '')
    FROM seeded_call GROUP BY 3, 4, 5, 6 ORDER BY 3;
    INSERT INTO request_claim (digest, content, task_id, expires_at)
    SELECT md5(client_request_id)::uuid, message_id, task_id, at + interval '1 day'
    FROM seeded_call WHERE client_request_id IS NOT NULL AND at > now() - interval '1 day';
"""


@dataclass(frozen=True)
class Caller:
    id: str
    key: str
    agent_id: str
    agent: str

    def endpoint_url(self, portico: Portico) -> str:
        return f"{portico.url}/api/v1/a2a/agents/{self.agent}"

    def call(self, portico: Portico) -> None:
        with request(self.endpoint_url(portico), self.key, rpc("SendMessage", saying(echo_rows.QUESTION))) as response:
            if b"TASK_STATE_COMPLETED" not in (reply := response.read()):
                raise RuntimeError(f"a call gave {reply!r}")


def add_callers(org: Organization) -> list[Caller]:
    api, agents, callers = org.api, [], []
    for number in range(AGENTS):
        agents.append(api.call("POST", "/agents", {"name": f"Agent {number}", "runtime": ECHO}))
        ttl = LONG_TTL_SECONDS if number == BIG_CALLER else TTL_SECONDS
        api.call("PATCH", f"/agents/{agents[-1]['slug']}/a2a", {"enabled": True, "task_ttl": f"{ttl}s", **HIGH_LIMITS})
    for number in range(CALLERS):
        agent = agents[number % AGENTS]
        key = api.call("POST", "/keys", {"name": f"Caller {number}", "agents": [agent["slug"]]})
        callers.append(Caller(key["id"], key["key"], agent["id"], agent["slug"]))
    return callers


def plan_calls(database_url: str, callers: list[Caller], turns: int) -> None:
    """Fill `seeded_call`, which the other rows are made from and the server's answers are checked against."""
    end_ms = int(time.time() * 1000)

    def roll(seed: int, sides: int) -> str:
        return f"((hashint8extended(n, {seed}) >> 1 & 2147483647) % {sides})::integer"

    ms = f"{end_ms - MONTH_MS} + n * {MONTH_MS} / {turns}"
    who = f"""CASE
        WHEN {roll(10, 100)} < 6 THEN {BIG_CALLER}
        WHEN {roll(10, 100)} < 12 AND {ms} < {end_ms - TTL_SECONDS * 1000} THEN {LAPSED_CALLER}
        ELSE 2 + {roll(11, CALLERS - 2)} END"""
    reason = f"""CASE
        WHEN n % {max(turns // RARE_FAILURES, 100)} = 1 THEN '{RARE_REASON}'
        WHEN {roll(12, 1000)} >= 30 THEN NULL WHEN {roll(12, 1000)} >= 10 THEN 'PROVIDER_ERROR'
        WHEN {roll(12, 1000)} >= 3 THEN 'REMOTE_TIMEOUT' ELSE 'RUN_TIMEOUT' END"""
    # From 0.2 to 20 s, and mostly short, so that the histograms are as wide as a model's would be.
    duration = f"200 + {roll(13, 200)} * {roll(14, 100)}"
    at = f"timestamptz 'epoch' + ({ms}) * interval '1 ms'"
    rolled = numbers(turns, ms=ms, at=at, who=who, reason=reason, duration_ms=duration)
    caller_ids, agent_ids = ",".join(each.id for each in callers), ",".join(each.agent_id for each in callers)
    plan = f"""
        CREATE TABLE seeded_call AS
        SELECT n, at, at - duration_ms * interval '1 ms' AS accepted_at, {timed_uuid("ms", 1)} AS task_id,
            {timed_uuid("ms", 2)} AS conversation_id, {timed_uuid("ms", 3)} AS request_id,
            {random_uuid(4)} AS message_id,
            ('{{{caller_ids}}}'::uuid[])[who + 1] AS caller_id, ('{{{agent_ids}}}'::uuid[])[who + 1] AS agent_id,
            CASE who % {AGENTS} WHEN {BIG_CALLER} THEN {LONG_TTL_SECONDS} ELSE {TTL_SECONDS} END AS ttl_seconds,
            duration_ms, CASE WHEN reason IS NULL THEN 100 + duration_ms / 8 END AS first_text_ms,
            CASE WHEN reason IS NULL THEN 'completed' ELSE 'failed' END AS state, reason,
            CASE WHEN n % 4 = 0 THEN 'req-' || {random_uuid(5)} END AS client_request_id,
            CASE WHEN n % 10 = 0 THEN 'order-' || {random_uuid(6)} END AS own_context_id
        FROM {rolled};
        ALTER TABLE seeded_call ADD PRIMARY KEY (n);
        ANALYZE seeded_call;
    """
    with timed("Planning the calls"):
        execute(database_url, plan)


def columns_by_table() -> dict[str, dict[str, str]]:
    """What differs from the rows of one real call. `c` is a row of `seeded_call`."""

    def planned(*names: str) -> dict[str, str]:
        return {name: f"c.{name}" for name in names}

    def by_outcome(completed: str, failed: str) -> str:
        return f"CASE WHEN c.reason IS NULL THEN {completed} ELSE {failed} END"

    call = planned("task_id", "agent_id", "caller_id", "reason") | {"root_agent_id": "c.agent_id", "created_at": "c.at"}
    context = {"context_id": "coalesce(c.own_context_id, c.conversation_id::text)"}
    message_id = """'"' || c.message_id || '"'"""
    ending = by_outcome(rf"E'\n\n' || {echo_rows.COMPLETED}", rf"E'\n' || {echo_rows.FAILED}")
    turn = {
        **planned("conversation_id", "accepted_at", "ttl_seconds", "request_id", "state", "client_request_id"),
        **{"position": "c.n", "started_at": "c.accepted_at", "ended_at": "c.at", "status_at": "c.at"},
        "first_text_at": "c.accepted_at + c.first_text_ms * interval '1 ms'",
        "expires_at": "c.at + c.ttl_seconds * interval '1 s'",
        **{"message_id": message_id, "message_key": f"id_key(t.org_id, {message_id})", "claim": "c.message_id"},
        "client_request_key": "id_key(t.org_id, c.client_request_id)",
        "key_day": "key_day(c.at, c.ttl_seconds)",
        "last_seq": by_outcome("3", "2"),
        "reply": by_outcome("t.reply", echo_rows.FAILURE_PARTS),
        "events": rf"{echo_rows.RECEIVED} || {ending} || E'\n'",
        "artifacts": by_outcome("t.artifacts", r"E'\n\n'"),
    }
    return {
        "turn": call | context | turn,
        "conversation": call | context | {"id": "c.conversation_id", "created_at": "c.accepted_at"},
        "usage": call | planned("duration_ms", "first_text_ms") | {"failed": "c.reason IS NOT NULL"},
        "ledger_entry": call | {"id": "c.n + 1"},
    }


def seed(portico: Portico, org: Organization, turns: int) -> list[Caller]:
    url, callers = portico.database_url, add_callers(org)
    callers[BUSY_CALLER].call(portico)
    with portico.server.killed(signal.SIGTERM):
        plan_calls(url, callers, turns)
        queries = {}
        for table, columns in columns_by_table().items():
            only = "WHERE kind = 'charge'" if table == "ledger_entry" else ""
            execute(url, f"CREATE TABLE one_{table} AS SELECT * FROM {table} {only}; ANALYZE one_{table}")
            # The outer join keeps the calls as the outer loop, so that rows come in the order of time.
            queries[table] = selection(url, table, f"seeded_call c LEFT JOIN one_{table} t ON true", columns)
        replace_rows(url, queries)
        execute(url, "".join(f"DROP TABLE one_{table};" for table in queries))
        balance_books(url, org.id)
        with timed("Counts and tallies"):
            execute(url, TOTALS, org=org.id)

    def is_added_up() -> bool:
        time.sleep(1)
        return not execute(url, "SELECT 1 FROM run_tally LIMIT 1")

    with timed("The server adding up the tallies"):
        wait_until(is_added_up, "the tallies to be added up", TALLY_PATIENCE_SECONDS)
        execute(url, "VACUUM ANALYZE run_tally, run_total, task_count, request_claim; CHECKPOINT")
    return callers
