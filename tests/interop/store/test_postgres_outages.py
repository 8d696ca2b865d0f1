"""Postgres stalls, fails over or loses a connection, and no healthy run fails."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from harness.management import Organization
from harness.outages import private_postgres
from harness.portico import audit, environment, running_replica
from harness.postgres import scratch_database
from harness.processes import wait_until
from support.callers import message
from support.relay import running_relay
from support.scripted_backend import SEND, answers, in_turn, pauses
from support.slow_work import crashes, running_bank, via
from support.tasks import COMPLETED, answer, state

pytestmark = pytest.mark.waits

ECHO = {"kind": "echo"}
RECOVERY_SECONDS = 30
# As /proc/net/tcp writes them.
ESTABLISHED, KEEPALIVE_TIMER = "01", "02"


@pytest.fixture
def postgres():
    with private_postgres() as running:
        yield running


@pytest.fixture
def portico(postgres):
    env = environment(postgres.url)
    with running_replica(env) as running:
        yield running
    audit(env)


@pytest.fixture
def relayed():
    with (
        scratch_database() as database_url,
        running_relay(database_url) as relay,
        running_replica(environment(relay.url)) as portico,
    ):
        yield relay, portico, Organization.sign_up(portico.url)


def send_status(caller):
    return caller.post("SendMessage", message=message("Hello.")).status_code


def test_replicas_leave_each_others_runs_alone_after_a_stall(postgres, portico, org, http):
    with running_bank() as bank, running_replica(portico.env) as other:
        agent = bank.expose(org)
        tasks = [via(http, replica, agent).start() for replica in (portico, other) * 2]
        bank.wait_for_calls(4)
        with postgres.stalled():
            assert send_status(via(http, portico, agent)) == 503
            wait_until(lambda: not portico.server.is_ready(), "the stall to be noticed")
            time.sleep(15)
        for replica in (portico, other):
            wait_until(replica.server.is_ready, "recovery", RECOVERY_SECONDS)
        # Long enough for either to take what it would.
        time.sleep(2)
        bank.tool_may_end.set()

        assert [state(via(http, other, agent).at_rest(task["id"])) for task in tasks] == [COMPLETED] * 4
        assert set(crashes(portico)) == {0}


def test_a_failover_through_silence_and_a_read_only_standby(postgres, portico, org, http):
    echo = via(http, portico, org.expose("Echo", ECHO, rate_limit=0, max_tasks=0))
    with running_bank() as bank, postgres.standby() as failover, ThreadPoolExecutor() as pool:
        clerk = via(http, portico, bank.expose(org))
        task = clerk.start()
        bank.wait_for_calls(1)
        # These fill the pools with connections that are about to go silent.
        assert set(pool.map(send_status, [echo] * 8)) == {200}

        failover.lose_primary()
        bank.tool_may_end.set()
        assert set(pool.map(send_status, [echo] * 8)) == {503}
        wait_until(lambda: not portico.server.is_ready(), "the loss to be noticed")
        time.sleep(2)
        assert (send_status(echo), portico.server.is_ready()) == (503, False)
        # The books can be checked on a standby.
        audit(portico.env)

        failover.promote()
        wait_until(lambda: send_status(echo) == 200, "recovery", RECOVERY_SECONDS)
        assert set(pool.map(send_status, [echo] * 8)) == {200}
        assert (answer(clerk.at_rest(task["id"])), len(bank.calls), crashes(portico)[0]) == ("Paid.", 1, 0)
        assert org.balance()["held_micros"] == 0


def test_a_server_that_turns_read_only_is_an_outage(postgres, portico, org, http):
    echo = via(http, portico, org.expose("Echo", ECHO, rate_limit=0, max_tasks=0))
    postgres.set(default_transaction_read_only="on")
    wait_until(lambda: not portico.server.is_ready(), "the change to be noticed")
    assert send_status(echo) == 503

    postgres.set(default_transaction_read_only="off")
    wait_until(lambda: send_status(echo) == 200, "recovery", RECOVERY_SECONDS)


def test_one_connection_that_goes_silent_is_replaced(relayed, http):
    relay, portico, org = relayed
    echo = via(http, portico, org.expose("Echo", ECHO, rate_limit=0, max_tasks=0))
    relay.go_silent_at_next_commit()

    assert send_status(echo) == 503
    wait_until(lambda: send_status(echo) == 200, "recovery")


def test_a_call_whose_acceptance_was_never_confirmed_is_run_once(relayed, http, backend):
    relay, portico, org = relayed
    caller = via(http, portico, org.expose("Far", backend.runtime(), rate_limit=0))
    sent = message("Hello.")
    relay.lose_next_commits_reply()
    caller.post("SendMessage", message=sent)

    task = caller.call("SendMessage", message=sent)["task"]
    assert (relay.faults, state(task), len(backend.received(SEND)), crashes(portico)) == ([], COMPLETED, 1, [0])


def test_so_is_the_answer_to_a_question(relayed, http, backend):
    relay, portico, org = relayed
    backend.on[SEND] = in_turn(pauses("Which day?"), answers("Booked."))
    caller = via(http, portico, org.expose("Far", backend.runtime(), rate_limit=0))
    sent = message("Monday.", taskId=caller.send()["id"])
    relay.lose_next_commits_reply()
    caller.post("SendMessage", message=sent)

    task = caller.call("SendMessage", message=sent)["task"]
    assert (relay.faults, answer(task), len(backend.received(SEND)), crashes(portico)) == ([], "Booked.", 2, [0])


def test_a_chunk_whose_commit_was_never_confirmed_is_in_the_answer_once(relayed, http, model):
    relay, portico, org = relayed
    runtime = {"kind": "llm", "provider": org.add_provider("openai", model.base_url), "model": "scripted"}
    caller = via(http, portico, org.expose("Analyst", runtime, rate_limit=0))
    task = caller.call("SendMessage", message=message("Count."), configuration={"returnImmediately": True})["task"]
    call = model.next_call()
    call.say("One,")
    wait_until(lambda: "artifacts" in caller.call("GetTask", id=task["id"]), "the first chunk")
    relay.lose_reply_to(" two,")
    call.say(" two,")
    wait_until(lambda: not relay.faults, "the lost reply")
    call.reply(" three.")

    task = caller.at_rest(task["id"])
    assert (state(task), answer(task), crashes(portico)) == (COMPLETED, "One, two, three.", [0])


def test_the_kernel_watches_each_connection(postgres, portico, org, http):
    def timers():
        """A connection whose packets are lost cannot be had on loopback, so this looks for the keepalive timer."""
        sockets = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
        peer = f"0100007F:{urlsplit(postgres.url).port:04X}"
        return {fields[5][:2] for fields in sockets if fields[2] == peer and fields[3] == ESTABLISHED}

    via(http, portico, org.expose("Echo", ECHO)).send()
    wait_until(lambda: timers() == {KEEPALIVE_TIMER}, "keepalive on every connection")
