"""Breaks each invariant after a clean check, to show that the checker can fail."""

import time

from faults import checker
from faults.checker import Check
from faults.plan import Call
from harness.postgres import execute
from harness.wire import state_of

DAMAGE = """
    DELETE FROM turn WHERE task_id = :'lost';
    UPDATE turn SET state = 'failed' WHERE task_id = :'failed' AND closes;
    UPDATE turn SET crashes = 1 WHERE task_id = :'taken';
    UPDATE turn SET artifacts = replace(artifacts, '"text":"', '"text":"?') WHERE task_id = :'altered';
    INSERT INTO ledger_entry (org_id, kind, amount_micros, task_id, turn)
        SELECT org_id, kind, amount_micros, task_id, turn FROM ledger_entry WHERE task_id = :'charged_twice';
    INSERT INTO ledger_entry (org_id, kind, amount_micros, task_id, turn)
        SELECT org_id, 'charge', -balance_micros - 1, gen_random_uuid(), 1 FROM account WHERE org_id = :'overdrawn';
    WITH reopened AS (UPDATE turn SET closes = false WHERE task_id IN (:'stuck', :'holding') AND closes RETURNING *)
    INSERT INTO open_task (
        id, org_id, agent_id, root_agent_id, caller_id, quota_id, conversation_id, context_id, source, status_at,
        accepted_at, turn, first_seq, last_seq, epoch, leased, terms, state, held_micros
    )
    SELECT task_id, org_id, agent_id, root_agent_id, caller_id, caller_id, conversation_id, context_id, source,
        status_at, accepted_at, turn, first_seq, last_seq, epoch, false, '{}',
        CASE WHEN task_id = :'stuck' THEN 'working' ELSE state END, (task_id = :'holding')::integer
    FROM reopened;
"""


def sabotage(calls: list[Call], database_url: str) -> dict[Check, str]:
    """Returns the id that each check must now name. Each piece of damage has a task of its own."""
    unharmed = [call for call in calls if call.outcome and state_of(call.outcome) == "completed"]

    def take(call: Call) -> str:
        unharmed.remove(call)
        return min(call.task_ids)

    taken = take(next(call for call in unharmed if call.trap and call.trap.survives))

    paid = next(call for call in unharmed if call.payments)
    paid.payments.append(time.monotonic())
    expected: dict[Check, str] = {checker.an_approved_action_runs_once: take(paid)}

    undecided = next(call for call in unharmed if not call.decided_at)
    undecided.payments.append(time.monotonic())
    expected[checker.no_action_runs_unapproved] = take(undecided)

    streamed = next(call for call in unharmed if call.resumes)
    del streamed.stream[1]
    expected[checker.streams_add_up] = take(streamed)

    pushed = next(call for call in unharmed if call.webhooks)
    pushed.webhooks.popitem()
    expected[checker.every_webhook_is_delivered] = take(pushed)

    capped = next(call for call in unharmed if call.kind == "capped")
    capped.model_requests += 1
    expected[checker.no_cap_is_passed] = expected[checker.every_model_request_is_counted] = take(capped)

    ids = {name: take(unharmed[0]) for name in ("lost", "stuck", "failed", "altered", "charged_twice", "holding")}
    ids["overdrawn"] = next(call.tenant.org.id for call in calls if call.kind == "unfunded")
    execute(database_url, DAMAGE, taken=taken, **ids)
    return expected | {
        checker.no_task_is_lost_or_doubled: ids["lost"],
        checker.no_task_is_stuck: ids["stuck"],
        checker.only_a_crash_fails_a_task: ids["failed"],
        checker.no_healthy_run_is_taken: taken,
        checker.what_was_told_is_stored: ids["altered"],
        checker.each_turn_is_charged_once: ids["charged_twice"],
        checker.no_balance_goes_below_zero: ids["overdrawn"],
        checker.no_hold_leaks: ids["holding"],
    }
