"""The requests that are timed on a full database, each with a check of its answer against the seeded calls."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from urllib.parse import urlencode

from harness.management import Api, Json, Organization
from harness.portico import Portico
from harness.postgres import execute, rows
from harness.wire import rpc, state_of
from scale_seed import BIG_CALLER, LAPSED_CALLER, RARE_REASON, Caller

PARTS = ("searches", "pages", "lists", "stats")
PAGE, A2A_PAGE = 100, 50
# Histograms keep a time to within this share.
ROUNDING = 1 / 32
ID_COLUMNS = {
    "task id": "task_id",
    "context id from Portico": "conversation_id",
    "context id from the caller": "own_context_id",
    "messageId": "message_id",
    "X-Request-Id": "client_request_id",
    "Request-Id": "request_id",
}
# For each group of `/stats`, what its items have under its name.
GROUP_KEYS = {
    "agent": "agent_id",
    "source": "'a2a'::text",
    "caller": "caller_id",
    "reason": "reason",
    "hour": "date_bin('1 hour', at, '2000-01-01Z') AT TIME ZONE 'UTC'",
    "day": "(at AT TIME ZONE 'UTC')::date",
}


@dataclass(frozen=True)
class Query:
    request: str
    send: Callable[[], Json]
    # Raises `WrongAnswerError`.
    check: Callable[[Json], None]


class WrongAnswerError(RuntimeError):
    pass


def expect(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise WrongAnswerError(f"{what}: {found!s:.400}, but expected {expected!s:.400}")


class Queries:
    def __init__(self, portico: Portico, org: Organization, callers: list[Caller]) -> None:
        self.portico, self.org, self.callers = portico, org, callers
        (last,) = self.rows("SELECT * FROM seeded_call ORDER BY n DESC LIMIT 1")
        self.turns: int = last["n"]
        self.end = datetime.fromisoformat(last["at"]).astimezone(UTC)
        # Real calls that were made since, by this run or an earlier one. Their ids are later than every seeded one.
        self.later_calls = f"""(
            SELECT task_id, status_at AS at, agent_id, caller_id, state, reason, ttl_seconds
            FROM turn WHERE task_id > '{last["task_id"]}' OFFSET 0) later"""

    def rows(self, query: str) -> list[Json]:
        return rows(self.portico.database_url, query)

    def newest(self, condition: str, count: int) -> list[Json]:
        """The tasks that meet the condition, worked out without the indexes that the server uses."""
        columns = "task_id, at, state, reason"
        return self.rows(f"""
            (SELECT {columns} FROM seeded_call WHERE {condition} ORDER BY n DESC LIMIT {count})
            UNION ALL SELECT {columns} FROM {self.later_calls} WHERE {condition}
            ORDER BY at DESC, task_id DESC LIMIT {count}""")

    def tasks(self, params: Json, expected: list[Json]) -> Query:
        def check(page: Json) -> None:
            found = [(task["id"], task["state"], task["reason"]) for task in page["items"]]
            expect("tasks", found, [(task["task_id"], task["state"], task["reason"]) for task in expected[:PAGE]])
            expect("a next page", page["next_cursor"] is not None, len(expected) > PAGE)

        path = f"/tasks?{urlencode(params)}"
        return Query(f"GET {path}", partial(self.org.api.call, "GET", path), check)

    def page(self, condition: str, **params: str) -> Query:
        return self.tasks(params, self.newest(condition, PAGE + 1))

    def searches(self, count: int) -> Iterator[tuple[str, list[Query]]]:
        for name, column in ID_COLUMNS.items():
            # Every twentieth call has all the kinds of id.
            picked = ",".join(map(str, random.choices(range(20, self.turns + 1, 20), k=count)))
            calls = self.rows(f"SELECT * FROM seeded_call WHERE n IN ({picked})")
            yield f"Search by {name}", [self.tasks({"q": call[column]}, [call]) for call in calls]
        yield "Search for an unknown id", [self.tasks({"q": f"unknown-{number}"}, []) for number in range(count)]

    def pages(self) -> Iterator[tuple[str, list[Query]]]:
        some = [self.callers[number] for number in (BIG_CALLER, LAPSED_CALLER, 57, 133)]
        failed = "state = 'failed'"
        yield "Page, unfiltered", [self.page("true")]
        cursor = self.org.api.call("GET", "/tasks")["next_cursor"]
        yield "Page, the second", [self.tasks({"cursor": cursor}, self.newest("true", 2 * PAGE + 1)[PAGE:])]
        yield "Page by agent", [self.page(f"agent_id = '{each.agent_id}'", agent=each.agent) for each in some]
        yield "Page by caller", [self.page(f"caller_id = '{each.id}'", caller=each.id) for each in some]
        for state in ("completed", "failed", "canceled"):
            yield f"Page by state, {state}", [self.page(f"state = '{state}'", state=state)]
        for name, reason in (("common", "PROVIDER_ERROR"), ("rare", RARE_REASON)):
            yield f"Page by a {name} reason", [self.page(f"reason = '{reason}'", reason=reason)]
        days = [(self.end - timedelta(days=back + 1), self.end - timedelta(days=back)) for back in (1, 14, 28)]
        yield "Page by time", [self.page(f"at >= '{a}' AND at < '{b}'", **period(a, b)) for a, b in days]
        both = [self.page(f"caller_id = '{each.id}' AND {failed}", caller=each.id, state="failed") for each in some]
        yield "Page by caller and state", both

    def list_tasks(self, caller: Caller, state: str | None = None) -> Query:
        condition = f"caller_id = '{caller.id}'" + (f" AND state = '{state}'" if state else "")
        condition += " AND at + ttl_seconds * interval '1 s' > now()"
        # Tasks age out meanwhile, so an answer is checked against those that were left at its own time.
        times = execute(
            self.portico.database_url,
            f"""SELECT extract(epoch FROM at) + ttl_seconds FROM seeded_call WHERE {condition}
            UNION ALL SELECT extract(epoch FROM at) + ttl_seconds FROM {self.later_calls} WHERE {condition}""",
        )
        expiries = [float(line) for line in times.split()]
        newest = [(task["task_id"], task["state"]) for task in self.newest(condition, A2A_PAGE)]
        params = {"status": f"TASK_STATE_{state.upper()}"} if state else {}
        api, asked_at = Api(caller.endpoint_url(self.portico), caller.key), [0.0]

        def send() -> Json:
            asked_at[0] = datetime.now(UTC).timestamp()
            return api.call("POST", "", rpc("ListTasks", params))

        def check(reply: Json) -> None:
            expect("the error", reply.get("error"), None)
            total, now = reply["result"]["totalSize"], datetime.now(UTC).timestamp()
            least, most = (sum(expiry > time for expiry in expiries) for time in (now, asked_at[0]))
            expect("totalSize", total, min(max(total, least), most))
            found = [(task["id"], state_of(task)) for task in reply["result"]["tasks"]]
            expect("tasks", found, newest[:total])

        return Query(f"ListTasks {params} by {caller.id}, who can fetch {len(expiries):,}", send, check)

    def lists(self) -> Iterator[tuple[str, list[Query]]]:
        big, lapsed = self.callers[BIG_CALLER], self.callers[LAPSED_CALLER]
        first = self.list_tasks(big)
        yield f"ListTasks, {first.send()['result']['totalSize']:,} tasks", [first]
        yield "ListTasks, the failed ones of those", [self.list_tasks(big, "failed")]
        for _ in range(3):
            lapsed.call(self.portico)
        yield "ListTasks, nearly all aged out", [self.list_tasks(lapsed)]

    def stats(self, group: str) -> Query:
        """Both ends of the period are within an hour, which the server cannot take from its totals."""
        start, key = self.end - timedelta(days=29, hours=23), GROUP_KEYS.get(group, "NULL::text")
        calls = f"FROM seeded_call WHERE at >= '{start}' AND at < '{self.end}'"
        counts = self.rows(f"SELECT {key} AS key, count(*) AS runs, count(reason) AS failed {calls} GROUP BY 1")
        # Percentiles need a sort, so only the largest group's are checked.
        largest = max(counts, key=lambda row: row["runs"])["key"]
        (times,) = self.rows(f"""
            SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY duration_ms) AS p50_ms,
                percentile_disc(0.95) WITHIN GROUP (ORDER BY duration_ms) AS p95_ms,
                percentile_disc(0.5) WITHIN GROUP (ORDER BY first_text_ms) AS first_text_p50_ms
            {calls} AND {key} {"IS NULL" if largest is None else f"= '{largest}'"}""")
        agent_ids = {each.agent: each.agent_id for each in self.callers}

        def key_of(item: Json) -> object:
            value = item.get(group)
            return value and agent_ids.get(value, value.removesuffix("Z"))

        def check(page: Json) -> None:
            found = {key_of(item): item for item in page["items"]}
            expect("the number of items", len(page["items"]), len(counts))
            for row in counts:
                item = found.get(row["key"], {})
                figures = [item.get(name) for name in ("runs", "failed", "refused")]
                expect(f"runs, failed and refused of {row['key']}", figures, [row["runs"], row["failed"], 0])
            for name, ms in times.items():
                if abs(found[largest][name] - ms) > ms * ROUNDING:
                    expect(f"{name} of {largest}", found[largest][name], ms)

        path = f"/stats?{urlencode({'group_by': group, 'limit': 1000, **period(start, self.end)})}"
        return Query(f"GET {path}", partial(self.org.api.call, "GET", path), check)

    def reports(self) -> Iterator[tuple[str, list[Query]]]:
        for group in ("", *GROUP_KEYS):
            yield f"Stats by {group}" if group else "Stats, in total", [self.stats(group)]

    def named(self, parts: Sequence[str], count: int) -> Iterator[tuple[str, list[Query]]]:
        for part, queries in zip(
            PARTS, (self.searches(count), self.pages(), self.lists(), self.reports()), strict=True
        ):
            if part in parts:
                yield from queries


def period(start: datetime, end: datetime) -> dict[str, str]:
    return {"from": start.isoformat(), "to": end.isoformat()}
