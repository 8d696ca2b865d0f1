"""An agent built on the official Agent Client Protocol SDK answers through the `acp` runtime."""

import json
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from harness.management import DEFAULT_RUN_MICROS, Api, ApiError, Organization
from harness.portico import running_replica
from harness.processes import wait_until
from support.coding_agent import MODEL_KEY, Build, Coder, is_offered, running_workshop
from support.door import Door
from support.tasks import CANCELED, COMPLETED, INPUT_REQUIRED, Stream, answer, state, text_of

HITL = "https://kagent.dev/extensions/hitl/v1"
WITH_HITL = {"A2A-Extensions": HITL}
FAILED = "TASK_STATE_FAILED"
ASK_OWNER = {"tool": "edit", "action": "require_approval"}
ASK_CALLER = ASK_OWNER | {"approver": "caller"}


@pytest.fixture(scope="module")
def workshop():
    with running_workshop() as running:
        yield running


@pytest.fixture(scope="module")
def portico(workshop):
    return workshop.portico


@pytest.fixture
def coder(http, org):
    return Coder(http, org)


def pending(org):
    return org.api.call("GET", "/approvals?status=pending")["items"]


def why(task):
    return text_of(task["status"]["message"]["parts"]).removesuffix(" (AGENT_PROCESS_ERROR)")


def steps(task):
    parts = (part for message in task["history"] for part in message["parts"])
    return [(part["metadata"]["adk_type"], part["data"]) for part in parts if "data" in part]


def decision(task, approval_id, approved):
    payload = {"type": "tool_approval_response", "approvals": [{"id": approval_id, "approved": approved}]}
    return {"taskId": task["id"], "extensions": [HITL], "metadata": {HITL: payload}, "headers": WITH_HITL}


@pytest.mark.parametrize("sdk", ["python"])
def test_an_answer_streams_and_one_process_serves_a_conversations_turns(connect, coder, org):
    before, caller = coder.describe(), connect(coder.agent)

    stream = Stream(caller.stream("await go", contextId="main"))
    stream.read_until("Waiting. ")
    Path(before["cwd"], "go").touch()

    assert (stream.read_to_end().state, stream.text) == (COMPLETED, "Waiting. Found it.")
    assert coder.ask("recall") == "describe\nawait go\nrecall\n"
    assert coder.describe() == before
    assert sum(org.charges()) == 4 * DEFAULT_RUN_MICROS


def test_data_parts_reach_the_agent_as_text(coder):
    assert coder.ask([{"text": "say crème 📈"}, {"data": {"a": "b"}}]) == 'crème 📈 {"a":"b"}'


def test_only_listed_organizations_run_the_operators_commands(workshop, portico, http, org):
    outsider = Organization.sign_up(portico.url)
    workshop.offer(private={"organizations": [org.id]})
    wait_until(lambda: is_offered(org, "private"), "the file to be read")

    assert not is_offered(outsider, "private")
    assert not is_offered(org, "/bin/true")
    with pytest.raises(ApiError, match="args"):
        org.api.call("POST", "/agents", {"name": "A", "runtime": {"kind": "acp", "command": "coder", "args": ["-v"]}})
    coder = Coder(http, org, "private")
    assert coder.ask("say hello") == "hello"

    workshop.offer(private={"organizations": [outsider.id]})
    wait_until(lambda: is_offered(outsider, "private"), "the file to be read")
    task = coder.send("say hello", contextId="main")
    assert (state(task), why(task)) == (FAILED, "The coding agent is no longer offered.")


@pytest.mark.parametrize("program", ["/nonexistent/agent", "/bin/true"])
def test_a_command_that_opens_no_session_fails_the_task_and_is_not_shown(workshop, http, org, program):
    workshop.offer(**{org.id: {"command": program}})
    wait_until(lambda: is_offered(org, org.id), "the file to be read")

    task = Coder(http, org, org.id).send("say hello")

    assert state(task) == FAILED
    assert program not in json.dumps(task)
    assert (org.balance()["held_micros"], org.charges()) == (0, [])


def test_a_permission_that_no_guardrail_matches_is_allowed_once_and_shown(coder, org):
    task = coder.send("edit a.txt", contextId="main")

    assert answer(task) == "allow_once"
    assert steps(task) == [
        ("function_call", {"id": "call-1", "name": "Write a.txt", "args": {"path": "a.txt"}}),
        ("function_response", {"id": "call-1", "name": "Write a.txt", "response": {"result": "Saved."}}),
    ]
    assert org.charges() == [DEFAULT_RUN_MICROS]
    assert coder.ask("read a.txt") == "edited"


def test_tool_calls_can_be_hidden(http, org):
    task = Coder(http, org, show_tool_calls=False).send("edit a.txt")
    assert (answer(task), steps(task)) == ("allow_once", [])


def test_guardrails_deny_by_kind_title_or_command(http, org):
    coder = Coder(http, org)
    for pattern in ("edit", "Write *", "coder/*"):
        org.api.call("PATCH", f"/agents/{coder.agent.slug}", {"guardrails": [{"tool": pattern, "action": "deny"}]})
        task = coder.send("edit src/a.txt", contextId="main")
        assert answer(task) == "reject_once", pattern
        assert steps(task)[-1][1]["response"] == {"error": "Not allowed."}


@pytest.mark.parametrize(
    ("pattern", "said"),
    [("Write *", "reject_once"), ("coder/Write *", "reject_once"), ("edit", "allow_once"), ("coder/*", "allow_once")],
)
def test_a_title_satisfies_no_allow_rule(http, org, pattern, said):
    coder = Coder(http, org, guardrails=[{"tool": pattern, "action": "allow"}, {"tool": "*", "action": "deny"}])

    assert coder.ask("edit a.txt") == said


@pytest.mark.parametrize(
    ("approved", "said", "file"), [(True, "allow_once", "edited"), (False, "reject_once", "ENOENT")]
)
def test_a_permission_waits_for_the_owner(http, org, approved, said, file):
    coder = Coder(http, org, guardrails=[ASK_OWNER])
    task = coder.send("edit a.txt", contextId="main")
    assert state(task) == INPUT_REQUIRED
    (request,) = pending(org)
    assert (request["tool"], request["arguments"]) == ("Write a.txt", {"path": "a.txt"})
    assert state(coder.send("Approved.", **decision(task, request["id"], True))) == INPUT_REQUIRED

    org.api.call("POST", f"/approvals/{request['id']}/decision", {"approved": approved})
    resumed = coder.send("Carry on.", taskId=task["id"])

    assert (resumed["id"], state(resumed), answer(resumed)) == (task["id"], COMPLETED, said)
    assert [step["name"] for _, step in steps(resumed)] == ["Write a.txt", "Write a.txt"]
    assert coder.ask("read a.txt") == file


@pytest.mark.parametrize(("approved", "said"), [(True, "allow_once"), (False, "reject_once")])
def test_a_permission_waits_for_the_caller(http, org, approved, said):
    coder = Coder(http, org, guardrails=[ASK_CALLER])
    task = coder.send("edit a.txt", headers=WITH_HITL)
    (tool,) = task["status"]["message"]["metadata"][HITL]["tools"]
    assert (tool["call_id"], tool["name"], tool["args"]) == ("call-1", "Write a.txt", {"path": "a.txt"})
    assert pending(org) == []

    resumed = coder.send("Decided.", **decision(task, tool["id"], approved))

    assert (state(resumed), answer(resumed)) == (COMPLETED, said)


def test_the_owner_decides_for_a_caller_without_the_extension_and_cancel_withdraws_it(http, org):
    coder = Coder(http, org, guardrails=[ASK_CALLER])
    before = coder.describe()
    task = coder.send("edit a.txt", contextId="main")
    assert len(pending(org)) == 1

    assert state(coder.call("CancelTask", id=task["id"])) == CANCELED

    assert pending(org) == []
    outcome = Path(before["cwd"], "outcome")
    wait_until(lambda: outcome.exists() and outcome.read_text() == "cancelled", "the agent to hear of it")
    assert coder.describe()["instance"] != before["instance"]
    assert coder.ask("read a.txt") == "ENOENT"


def test_the_longest_idle_of_an_organizations_sixteen_processes_makes_way(http, org):
    coder = Coder(http, org)
    first = {context: coder.describe(context)["instance"] for context in map(str, range(17))}

    assert coder.describe("1")["instance"] == first["1"]
    assert coder.describe("0")["instance"] != first["0"]


def test_only_eight_of_an_organizations_processes_wait_for_approvals(http, org):
    coder = Coder(http, org, guardrails=[ASK_OWNER])

    states = [state(coder.send("edit a.txt", contextId=str(context))) for context in range(9)]

    assert states == [INPUT_REQUIRED] * 8 + [FAILED]
    assert len(pending(org)) == 8


def test_a_crash_fails_the_task_and_the_next_turn_loads_the_session(coder, org):
    task = coder.send("crash", contextId="main")

    assert (state(task), answer(task)) == (FAILED, "So far")
    assert "stopped before it had answered" in why(task)
    assert (org.balance()["held_micros"], org.charges()) == (0, [DEFAULT_RUN_MICROS])
    assert coder.ask("recall") == "crash\nrecall\n"


def test_a_refusal_rejects_the_task_and_an_error_fails_it(coder):
    assert state(coder.send("refuse", contextId="main")) == "TASK_STATE_REJECTED"
    task = coder.send("fail", contextId="main")
    assert state(task) == FAILED
    assert "answered with an error" in why(task)


def test_the_operators_secrets_are_masked(coder):
    assert coder.ask(f"say {MODEL_KEY} terse") == "[redacted] terse"
    assert coder.ask(f"stutter ({MODEL_KEY[:8]} {MODEL_KEY[8:]}) model") == "([redacted])model"


def test_an_approval_and_later_turns_reach_the_process_through_any_replica(workshop, http, org):
    coder = Coder(http, org, guardrails=[ASK_CALLER])
    before = coder.describe()
    paused = coder.send("plan a.txt", contextId="main", headers=WITH_HITL)
    (tool,) = paused["status"]["message"]["metadata"][HITL]["tools"]

    with running_replica(workshop.portico.env) as other:
        coder.url = coder.url.replace(workshop.portico.url, other.url)
        resumed = coder.send("Decided.", **decision(paused, tool["id"], True))

        assert (state(resumed), answer(resumed)) == (COMPLETED, "I will edit it: allow_once")
        assert coder.describe() == before
        assert coder.ask("recall") == "describe\nplan a.txt\ndescribe\nrecall\n"
    assert org.charges() == [DEFAULT_RUN_MICROS] * 5


def test_a_conversation_that_waits_for_an_approval_stays_on_its_replica(workshop, http, org):
    coder = Coder(http, org, guardrails=[ASK_OWNER])
    assert state(coder.send("edit a.txt", contextId="main")) == INPUT_REQUIRED
    first_url = coder.url

    with running_replica(workshop.portico.env) as other:
        coder.url = first_url.replace(workshop.portico.url, other.url)
        meanwhile = coder.describe()

    coder.url = first_url
    assert coder.describe() == meanwhile


def test_a_turn_that_finds_its_files_gone_says_so(coder):
    home = coder.home()
    with closing(Build()) as build:
        task = coder.send(f"build {build.name} attached", contextId="main", immediately=True)
        wait_until(lambda: len(build.processes()) == 2, "the agent to start its child")
        coder.call("CancelTask", id=task["id"])
        wait_until(lambda: not build.processes(), "the processes to end")
    shutil.rmtree(home)

    first, second = (json.dumps(coder.send("say hello", contextId="main")["history"]) for _ in range(2))

    assert "starts in an empty directory" in first
    assert "starts in an empty directory" not in second


@pytest.mark.parametrize("way", ["retention", "caller", "conversation"])
def test_erasure_through_any_replica_removes_the_directory(workshop, coder, http, org, way):
    home = coder.home()
    assert coder.ask("write notes.txt secret") == "written"
    bystander = Coder(http, Organization.sign_up(workshop.portico.url)).home()
    (conversation,) = org.api.call("GET", "/conversations")["items"]
    elsewhere = workshop.portico.env | {"PORTICO_WORKSPACES_DIR": str(workshop.directory / "home/elsewhere")}

    with running_replica(elsewhere) as other:
        api = Api(org.api.url.replace(workshop.portico.url, other.url), org.api.token)
        if way == "retention":
            api.call("PATCH", "", {"content_retention": "1s"})
        elif way == "caller":
            api.call("POST", f"/callers/{coder.agent.key_id}/erase")
        else:
            api.call("DELETE", f"/conversations/{conversation['id']}")
        wait_until(lambda: not home.exists(), "the directory to be removed")

    org.api.call("PATCH", "", {"content_retention": None})
    assert coder.ask("recall") == "recall\n"
    assert bystander.exists()


def test_erasure_takes_a_calls_title_out_of_its_approval_the_audit_log_and_the_webhook(portico, http, org):
    coder = Coder(http, org, guardrails=[ASK_OWNER])
    org.api.call("PUT", "/approval-webhook", {"url": f"{portico.url}/nowhere"})
    coder.send("edit Zebulon.txt", contextId="main")
    (request,) = pending(org)
    org.api.call("POST", f"/approvals/{request['id']}/decision", {"approved": False})
    dump = ["pg_dump", "--data-only", portico.database_url]
    assert "Write Zebulon.txt" in subprocess.check_output(dump, text=True)

    org.api.call("POST", f"/callers/{coder.agent.key_id}/erase")

    wait_until(lambda: "Zebulon" not in subprocess.check_output(dump, text=True), "the title to be erased")
    assert org.api.call("GET", f"/approvals/{request['id']}")["decided_by"]


@pytest.mark.parametrize("stop_reason", ["max_tokens", "max_turn_requests"])
def test_a_turn_that_the_agent_cut_off_fails_and_keeps_its_text(coder, stop_reason):
    task = coder.send(f"stop {stop_reason}", contextId="main")
    assert (state(task), answer(task)) == (FAILED, "So far")
    assert "OUTPUT_LIMIT" in why(task)


def test_a_session_shows_tool_calls_and_a_copy_keeps_the_guardrails(http, portico, org):
    slug = Coder(http, org, guardrails=[{"tool": "edit", "action": "deny"}]).agent.slug
    org.api.call("PUT", "/coordination", {"default_agent": slug, "roles": {"CRAFTER": slug}})
    door = Door(http, portico, org, [slug])
    copy = door.copy("Second", "CRAFTER")
    session = door.new_session(agentId=copy)

    with door.events(session) as events:
        next(events)
        assert door.prompt(session, "edit a.txt")["stopReason"] == "end_turn"
        call, result, said = (next(events)["params"]["update"] for _ in range(3))

    assert (call["sessionUpdate"], call["title"], call["rawInput"]) == ("tool_call", "Write a.txt", {"path": "a.txt"})
    assert (result["sessionUpdate"], result["toolCallId"], result["status"]) == ("tool_call_update", "call-1", "failed")
    assert said["content"]["text"] == "reject_once"
    task_id = door.data("message_agent", toAgentId=copy, message="edit b.txt")["taskId"]
    wait_until(lambda: state(door.task(task_id)) == COMPLETED, "the copy to answer")
    assert answer(door.task(task_id)) == "reject_once"
    assert door.prompt(session, "refuse")["stopReason"] == "refusal"


def test_a_killed_server_fails_running_and_paused_tasks(coder, portico, http, org):
    gated = Coder(http, org, guardrails=[ASK_OWNER])
    paused = gated.send("edit a.txt", contextId="main")
    (request,) = pending(org)
    with closing(Build()) as build:
        task_id = coder.send(f"build {build.name}", contextId="main", immediately=True)["id"]
        wait_until(lambda: len(build.processes()) == 2, "the agent to start its child")
        with portico.server.killed():
            pass

    org.api.call("POST", f"/approvals/{request['id']}/decision", {"approved": True})
    resumed = gated.send("Carry on.", taskId=paused["id"])
    wait_until(lambda: state(coder.task(task_id)) == FAILED, "the task to fail")

    assert state(resumed) == FAILED
    assert "OUTCOME_UNKNOWN" in why(resumed)
    assert "OUTCOME_UNKNOWN" in why(coder.task(task_id))
    assert coder.ask("recall") == f"build {build.name}\nrecall\n"
    assert org.balance()["held_micros"] == 0
