"""Compares what the clients and the mock servers saw with the tables. It asks Portico nothing."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate

from faults.plan import FINAL, INPUT_MICROS, OUTPUT_MICROS, PROVIDER_STEP_MICROS, RUN_MICROS, TOOL_MICROS, Call, Tenant
from harness.management import Json
from harness.model import INPUT_TOKENS, OUTPUT_TOKENS
from harness.postgres import rows
from harness.wire import answer_of, state_of, text_of

STEP_MICROS = INPUT_TOKENS * INPUT_MICROS + OUTPUT_TOKENS * OUTPUT_MICROS
MAX_CRASHES = 3
USAGE = "SELECT task_id, cost_micros, provider_cost_micros, provider_usage ? 'estimated' AS lost FROM usage"
EVENTS = r"""
    SELECT task_id, body FROM log_piece, string_to_table(lines, E'\n') WITH ORDINALITY AS split (body, number)
    WHERE body <> '' ORDER BY first_seq + number"""


def grouped(found: list[Json], column: str) -> defaultdict[str, list[Json]]:
    groups = defaultdict(list)
    for row in found:
        groups[row[column]].append(row)
    return groups


def added_up(chunks: Iterable[Json]) -> str:
    text = ""
    for chunk in chunks:
        text = (text if chunk.get("append") else "") + text_of(chunk["artifact"])
    return text


class Evidence:
    def __init__(self, calls: list[Call], losses: list[tuple[float, float]], database_url: str) -> None:
        self.calls = calls
        self.losses = losses
        self.accounts = {row["org_id"]: row for row in rows(database_url, "TABLE account")}
        self.ledger = rows(database_url, "TABLE ledger_entry ORDER BY id")
        self.usage = grouped(rows(database_url, USAGE), "task_id")
        self.deliveries = rows(database_url, "SELECT id, task_id, status FROM webhook_delivery")
        self.tasks = rows(database_url, "SELECT id, state, open, turn, crashes, held_micros FROM task")
        logs = grouped(rows(database_url, EVENTS), "task_id")
        for task in self.tasks:
            log = task["log"] = [json.loads(row["body"]) for row in logs[task["id"]]]
            task["request"] = text_of(log[0]["received"]["message"])
            task["answer"] = added_up(event["artifact"] for event in log if "artifact" in event)
        self.tasks_by_request = grouped(self.tasks, "request")

    def met_a_loss(self, call: Call) -> bool:
        """Whether a replica was killed or frozen while the call lasted."""
        return any(call.began_at <= end and start <= call.ended_at for start, end in self.losses)

    def lost_a_request(self, task: Json) -> bool:
        return any(row["lost"] for row in self.usage[task["id"]])

    def ended(self) -> Iterator[tuple[Call, Json, Json]]:
        """Each call that was given an outcome, with that outcome and the stored task."""
        for call in self.calls:
            for task in self.tasks_by_request[call.text]:
                if call.outcome:
                    yield call, call.outcome, task


def no_task_is_lost_or_doubled(seen: Evidence) -> Iterator[str]:
    for call in seen.calls:
        stored = {task["id"] for task in seen.tasks_by_request[call.text]}
        if stored != call.task_ids or len(stored) != (0 if call.refused else 1):
            yield f"{call} is stored as {sorted(stored)}"


def no_task_is_stuck(seen: Evidence) -> Iterator[str]:
    yield from (f"{call}: {call.error}" for call in seen.calls if call.error)
    for task in seen.tasks:
        if task["open"] or task["state"] not in FINAL:
            yield f"task {task['id']} is still {task['state']}"


def only_a_crash_fails_a_task(seen: Evidence) -> Iterator[str]:
    for call, outcome, task in seen.ended():
        reason = outcome["status"].get("message", {}).get("metadata", {}).get("portico/reason")
        lost_payment = reason == "OUTCOME_UNKNOWN" and call.kind == "gated" and call.approve and task["crashes"] > 0
        given_up = reason == "INTERRUPTED" and task["crashes"] >= MAX_CRASHES
        # The request that was lost has used up the cap.
        ran_out = reason in ("TASK_COST_LIMIT", "BUDGET_SPENT") and call.kind == "capped" and seen.lost_a_request(task)
        excused = {
            "completed": True,
            "canceled": call.kind == "cancelled",
            "failed": ran_out or (seen.met_a_loss(call) and (lost_payment or given_up)),
        }
        if not excused.get(task["state"]):
            yield f"{call} is {task['state']}: {outcome['status']}"


def no_healthy_run_is_taken(seen: Evidence) -> Iterator[str]:
    for call, _, task in seen.ended():
        if call.trap and call.trap.survives and (task["crashes"] or not call.reported_paid):
            yield f"{call} was interrupted in its tool call, on a replica that lived"


def what_was_told_is_stored(seen: Evidence) -> Iterator[str]:
    for call, outcome, task in seen.ended():
        if (told := (state_of(outcome), answer_of(outcome))) != (task["state"], task["answer"]):
            yield f"{call} was told {told}, but is {task['state']} with {task['answer']!r}"
        if task["state"] == "completed" and task["answer"] not in ([call.text] if call.echoes else call.answers):
            yield f"{call} has {task['answer']!r}, which is not one whole answer of {call.answers}"


def streams_add_up(seen: Evidence) -> Iterator[str]:
    for call, _, task in seen.ended():
        if call.kind == "streamed":
            # A quiet stream restates its status under the last id, so only chunks must not repeat.
            ids = list(dict.fromkeys(event_id for event_id, _ in call.stream))
            text = added_up(event["artifactUpdate"] for _, event in call.stream if "artifactUpdate" in event)
            if text != task["answer"] or ids != list(range(1, len(task["log"]) + 1)):
                yield f"{call} streamed {text!r} as events {ids}, but {len(task['log'])} hold {task['answer']!r}"


def each_turn_is_charged_once(seen: Evidence) -> Iterator[str]:
    charges = grouped([entry for entry in seen.ledger if entry["kind"] == "charge"], "task_id")
    for task_id in charges.keys() - {task["id"] for task in seen.tasks}:
        yield f"task {task_id} is charged, but does not exist"
    for call, _, task in seen.ended():
        entries, turns = charges[task["id"]], 2 if call.decided_at else 1
        charged_turns, paid = [entry["turn"] for entry in entries], -sum(entry["amount_micros"] for entry in entries)
        due = turns * (RUN_MICROS + (0 if call.echoes or call.kind == "capped" else STEP_MICROS)) + TOOL_MICROS * len(
            call.payments
        )
        if charged_turns != list(range(1, len(entries) + 1)) or len(entries) > turns:
            yield f"{call} is charged for turns {charged_turns}"
        # A step that was lost in a crash is free, so the price is exact however often the task was recovered.
        if task["state"] == "completed" and paid != due:
            yield f"{call} paid {paid}, not {due}"
        # Only a crash fails a task here, and then its last turn pays for what it used, with no run fee.
        last = -sum(entry["amount_micros"] for entry in entries if entry["turn"] == task["turn"])
        if (
            task["state"] == "failed"
            and call.kind != "capped"
            and last not in (0, TOOL_MICROS, STEP_MICROS, STEP_MICROS + TOOL_MICROS)
        ):
            yield f"{call} failed in a crash, but paid {last} for that turn"


def no_balance_goes_below_zero(seen: Evidence) -> Iterator[str]:
    ledgers = grouped(seen.ledger, "org_id")
    for org_id, credit in {call.tenant.org.id: call.tenant.credit_micros for call in seen.calls}.items():
        charges = (entry["amount_micros"] for entry in ledgers[org_id] if entry["kind"] == "charge")
        balances, stored = list(accumulate(charges, initial=credit)), seen.accounts[org_id]["balance_micros"]
        if min(balances) < 0 or balances[-1] != stored:
            yield f"organization {org_id} has {stored}; its charges leave {balances[-1]}, and at least {min(balances)}"


def no_cap_is_passed(seen: Evidence) -> Iterator[str]:
    """By the provider's own bill."""
    months: Counter[Tenant] = Counter()
    for call in seen.calls:
        if caps := call.tenant.caps:
            billed = call.model_requests * PROVIDER_STEP_MICROS
            charged = sum(row["cost_micros"] for task_id in call.task_ids for row in seen.usage[task_id])
            months[call.tenant] += billed
            if billed + charged > caps.task_micros:
                yield f"{call} cost {billed} and {charged}, under a cap of {caps.task_micros}"
    for tenant, billed in months.items():
        if tenant.caps and billed > tenant.caps.provider_budget_micros:
            yield f"organization {tenant.org.id} was billed {billed}, under {tenant.caps}"


def every_model_request_is_counted(seen: Evidence) -> Iterator[str]:
    """Under a cap, that is, where even a lost one is. A cancelled one is counted only as far as it had come."""
    for call, _, task in seen.ended():
        billed = call.model_requests * PROVIDER_STEP_MICROS
        recorded = sum(row["provider_cost_micros"] for row in seen.usage[task["id"]])
        if call.tenant.caps and call.kind != "cancelled" and recorded < billed:
            yield f"{call} was billed {billed}, but {recorded} is recorded"


def no_hold_leaks(seen: Evidence) -> Iterator[str]:
    for row in [*seen.accounts.values(), *seen.tasks]:
        if row["held_micros"]:
            yield f"{row.get('org_id') or row['id']} still holds {row['held_micros']}"


def an_approved_action_runs_once(seen: Evidence) -> Iterator[str]:
    for call in seen.calls:
        if len(call.payments) > 1 or (call.reported_paid and not call.payments):
            yield f"{call} was paid {len(call.payments)} times"


def no_action_runs_unapproved(seen: Evidence) -> Iterator[str]:
    for call in seen.calls:
        if call.payments and not (call.approve and call.decided_at and call.decided_at < min(call.payments)):
            yield f"{call} was paid without an approval"


def every_webhook_is_delivered(seen: Evidence) -> Iterator[str]:
    received = {webhook_id for call in seen.calls for webhook_id in call.webhooks}
    for delivery in seen.deliveries:
        if delivery["status"] != "delivered" or delivery["id"] not in received:
            yield f"delivery {delivery['id']} of task {delivery['task_id']} is {delivery['status']}, or never came"
    for call, _, task in seen.ended():
        posts = [(state_of(post), answer_of(post)) for post in call.webhooks.values()]
        misses_pause = call.decided_at and ("input-required", "") not in posts
        if call.pushes and (posts[-1:] != [(task["state"], task["answer"])] or misses_pause):
            yield f"{call} is {task['state']}, but its webhooks said {posts}"


Check = Callable[[Evidence], Iterator[str]]

CHECKS: list[Check] = [
    no_task_is_lost_or_doubled,
    no_task_is_stuck,
    only_a_crash_fails_a_task,
    no_healthy_run_is_taken,
    what_was_told_is_stored,
    streams_add_up,
    each_turn_is_charged_once,
    no_balance_goes_below_zero,
    no_cap_is_passed,
    every_model_request_is_counted,
    no_hold_leaks,
    an_approved_action_runs_once,
    no_action_runs_unapproved,
    every_webhook_is_delivered,
]
