"""A replica that is told to stop fails no work."""

import signal
import time
from contextlib import contextmanager

import pytest

from harness.management import Organization
from harness.portico import running_replica
from harness.processes import PATIENCE_SECONDS, wait_until
from support.coding_agent import Coder, running_workshop
from support.mcp_door import Wire, llm_tool
from support.scripted_backend import FAILED, SEND, answers, responds
from support.slow_work import TOOL, crashes, running_bank, via
from support.tasks import COMPLETED, INPUT_REQUIRED, answer, state

pytestmark = pytest.mark.waits

# What a run that can move gets, and what a lease lasts, each with some to spare.
PAST_THE_GRACE_SECONDS = 7
PAST_A_LEASE_SECONDS = 18


@pytest.fixture
def bank():
    with running_bank() as running:
        yield running


@contextmanager
def draining(replica):
    """The replica must still be there after the block, and then end by itself. It is then started again."""
    server = replica.server
    server.process.terminate()
    wait_until(lambda: not server.is_ready(), "the replica to drain")
    yield
    assert server.process.wait(PATIENCE_SECONDS) == 0
    server.start_again()


def test_tool_calls_and_remote_sends_end_where_they_began(portico, org, http, bank, backend):
    plain, gated = bank.expose(org), bank.expose(org)
    org.api.call("PATCH", f"/agents/{gated.slug}", {"guardrails": [{"tool": TOOL, "action": "require_approval"}]})
    # Neither of these remote agents could be asked for its task again.
    backend.on[SEND] = lambda request: bank.tool_may_end.wait() and answers("Paid.")(request)
    backend.on["/task"] = lambda request: bank.tool_may_end.wait() and responds(200, {"result": "Paid."})(request)
    remotes = [org.expose("Far", backend.runtime(dialect=dialect), rate_limit=0) for dialect in ("a2a", "task")]
    agents = [plain, gated, *remotes]

    with running_replica(portico.env) as old:
        assert state(via(http, old, gated).send()) == INPUT_REQUIRED
        (approval,) = org.api.call("GET", "/approvals")["items"]
        org.api.call("POST", f"/approvals/{approval['id']}/decision", {"approved": True})
        tasks = [via(http, old, agent).start() for agent in agents]
        bank.wait_for_calls(2)
        backend.wait_for(SEND)
        backend.wait_for("/task")
        with draining(old):
            time.sleep(PAST_A_LEASE_SECONDS)
            old.server.check_alive()
            bank.tool_may_end.set()

    ended = [via(http, portico, agent).at_rest(task["id"]) for agent, task in zip(agents, tasks, strict=True)]
    assert [(state(task), answer(task)) for task in ended] == [(COMPLETED, "Paid.")] * 4
    assert (len(bank.calls), len(backend.received(SEND)), len(backend.received("/task"))) == (2, 1, 1)
    assert crashes(portico)[-4:] == [0] * 4


def test_a_draining_replica_starts_no_tool_call(portico, org, http, bank):
    agent = bank.expose(org)
    bank.model_may_answer.clear()
    with running_replica(portico.env) as old:
        task = via(http, old, agent).start()
        # It ends although the tool call does not.
        with draining(old):
            bank.model_may_answer.set()
            bank.wait_for_calls(1)

    bank.tool_may_end.set()
    assert (state(via(http, portico, agent).at_rest(task["id"])), len(bank.calls)) == (COMPLETED, 1)


def test_an_mcp_stream_that_is_cut_while_its_replica_drains_cancels_nothing(portico, org, http, model):
    agent = llm_tool(org, model)
    with running_replica(portico.env) as old:
        stream = Wire(http, f"{old.url}/api/v1/mcp", agent.key).start(agent, "Hello")
        model.next_call()
        with draining(old):
            stream.close()

    model.next_call().reply("Done.")
    (task,) = org.api.call("GET", "/tasks")["items"]
    assert answer(via(http, portico, agent).at_rest(task["id"])) == "Done."


def test_a_sub_agent_in_a_tool_call_finishes_and_its_parent_moves(portico, org, http, bank):
    child = bank.expose(org)
    parent = bank.expose(org, connectors=[], sub_agents=[child.slug])
    with running_replica(portico.env) as old:
        task = via(http, old, parent).start()
        bank.wait_for_calls(1)
        with draining(old):
            time.sleep(PAST_THE_GRACE_SECONDS)
            bank.tool_may_end.set()

    assert (answer(via(http, portico, parent).at_rest(task["id"])), len(bank.calls)) == ("Paid.", 1)
    assert crashes(portico)[-2:] == [0, 0]


@pytest.mark.parametrize(("drain", "second_signal"), [("1s", False), ("1h", True)])
def test_the_limit_or_a_second_signal_ends_the_wait(portico, org, http, bank, drain, second_signal):
    agent = bank.expose(org)
    with running_replica({**portico.env, "PORTICO_DRAIN": drain}) as old:
        task = via(http, old, agent).start()
        bank.wait_for_calls(1)
        with draining(old):
            if second_signal:
                old.server.process.send_signal(signal.SIGINT)

    ended = via(http, portico, agent).at_rest(task["id"])
    assert (state(ended), len(bank.calls)) == (FAILED, 1)
    assert ended["status"]["message"]["metadata"]["portico/reason"] == "OUTCOME_UNKNOWN"


def test_coding_agents_finish_and_get_their_approvals(http):
    with running_workshop() as workshop, running_replica(workshop.portico.env) as new:
        old, org = workshop.portico, Organization.sign_up(new.url)
        coder = Coder(http, org, guardrails=[{"tool": "edit", "action": "require_approval"}])
        new_url, coder.url = coder.url, coder.url.replace(new.url, old.url)
        home = coder.home()
        working = coder.send("await go", contextId="main", immediately=True)
        assert state(coder.send("edit a.txt", contextId="other")) == INPUT_REQUIRED

        coder.url = new_url
        with draining(old):
            time.sleep(PAST_THE_GRACE_SECONDS)
            (home / "go").touch()
            assert answer(via(http, new, coder.agent).at_rest(working["id"])) == "Waiting. Found it."
            (approval,) = org.api.call("GET", "/approvals")["items"]
            org.api.call("POST", f"/approvals/{approval['id']}/decision", {"approved": True})
            assert answer(coder.send("edit a.txt", contextId="other")) == "allow_once"
