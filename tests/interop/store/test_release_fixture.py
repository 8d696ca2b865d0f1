"""This version opens the database of every release, and all that it holds is still usable."""

import json
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
from standardwebhooks import Webhook

from harness.issuer import Issuer, running_issuer
from harness.management import Api, ApiError, Organization
from harness.portico import audit, environment, running_replica
from harness.postgres import execute, scratch_database
from harness.processes import wait_until
from harness.stand_ins import REFUND, UPSTREAM_IDS, StandIns, running_stand_ins
from harness.wire import rpc, saying
from support.tasks import COMPLETED, INPUT_REQUIRED, WORKING, answer, state, text_of, token_counts

FIXTURES = Path(__file__).parents[2] / "fixtures"
# The first fixture has no second organization, with unfinished tasks.
WITH_UNFINISHED_TASKS = ["format-1"]
RELEASES = ["release-0.1.0", *WITH_UNFINISHED_TASKS]
STARTER_MICROS = 5_000_000
RUN_MICROS = 700
TOOL_CALL_MICROS = 31
STEP_MICROS = 11 * 2 + 7 * 5
# The starter credit, a credit and a correction, less six runs and three model steps.
BALANCE_MICROS = STARTER_MICROS + 20_000_000 - 250_000 - 6 * RUN_MICROS - 3 * STEP_MICROS


@dataclass
class Release:
    url: str
    facts: dict
    stand_ins: StandIns
    issuer: Issuer

    def login(self, name):
        login = {"email": f"{name}@example.com", "password": self.facts["settings"]["PORTICO_ADMIN_PASSWORD"]}
        token = Api(self.url).call("POST", "/api/v1/auth/login", login)["token"]
        return Organization(self.facts["org"], Api(f"{self.url}/api/v1/orgs/{self.facts['org']}", token))

    def ask(self, agent, method, params, token=None):
        endpoint = Api(
            f"{self.url}/api/v1/a2a/agents/{self.facts['agents'][agent]}", token or self.facts["keys"]["live"]
        )
        result = endpoint.call("POST", "", rpc(method, params))["result"]
        return result.get("task", result)

    def reply(self, agent, task, text):
        params = saying(text)
        params["message"]["taskId"] = task["id"]
        return self.ask(agent, "SendMessage", params)

    def last_request(self, path):
        return self.stand_ins.requests_to(path)[-1]

    def tool_calls(self, path):
        return [each for each in self.stand_ins.requests_to(path) if b"tools/call" in each.body]


@contextmanager
def opened(fixture):
    facts = json.loads((FIXTURES / f"{fixture}.json").read_text())
    script = (FIXTURES / f"{fixture}.sql").read_text(encoding="utf-8")
    with running_stand_ins() as stand_ins, running_issuer() as issuer, scratch_database() as database_url:
        # In the SQL, before anything starts: moving a URL through the API would drop its secrets.
        for name, url in {"stand_ins": stand_ins.url, "jwks": issuer.jwks_url}.items():
            script = script.replace(facts["urls"][name], url)
        execute(database_url, script)
        env = environment(database_url, **facts["settings"])
        with running_replica(env) as portico:
            yield Release(portico.url, facts, stand_ins, issuer)
        audit(env)


@pytest.fixture(params=RELEASES)
def release(request):
    with opened(request.param) as release:
        yield release


@pytest.fixture(scope="module", params=WITH_UNFINISHED_TASKS)
def unfinished(request):
    """The organization with unfinished tasks. Each test has an agent to itself, so they share a server."""
    with opened(request.param) as release:
        yield replace(release, facts=release.facts | release.facts["unfinished"])


def items(org, path):
    return org.api.call("GET", path)["items"]


def charges(org, task):
    """What each of a task's turns cost."""
    return [turn["cost_micros"] for turn in org.api.call("GET", f"/tasks/{task['id']}")["turns"]]


def test_people_money_and_tasks_are_as_they_were(release):
    owner, finance = release.login("owner"), release.login("acme-finance")
    assert sorted(member["role"] for member in items(owner, "/members")) == ["admin", "finance", "member", "owner"]
    assert sorted(each["source"] for each in items(owner, "/conversations")) == [*["a2a"] * 5, "chat"]
    assert [identity["subject"] for identity in items(owner, "/identities")] == ["alice"]
    assert items(owner, "/audit")
    assert owner.api.call("GET", "/coordination")["default_agent"] == release.facts["agents"]["echo"]

    assert (finance.balance()["balance_micros"], finance.balance()["held_micros"]) == (BALANCE_MICROS, 0)
    assert {entry["kind"] for entry in items(finance, "/ledger")} == {"starter", "credit", "correction", "charge"}
    assert {row["source"]: row["runs"] for row in finance.usage()} == {"a2a": 5, "chat": 1}
    statement = finance.api.call("GET", f"/statements/{release.facts['month']}")
    assert statement.items() >= release.facts["statement"].items()
    assert statement["closing_balance_micros"] == BALANCE_MICROS
    assert owner.api.call("GET", "/billing")["low_balance_micros"] == 1_000_000

    for name, call in release.facts["calls"].items():
        token = release.issuer.token("alice") if name == "jwt" else None
        assert release.ask(call["agent"], "GetTask", {"id": call["task"]["id"]}, token).items() >= call["task"].items()


def test_old_keys_call_every_agent_and_sealed_secrets_reach_their_servers(release):
    with pytest.raises(ApiError, match=": 401 "):
        release.ask("echo", "SendMessage", saying("Hello"), release.facts["keys"]["revoked"])
    old = release.facts["calls"]["echo"]
    assert release.ask("echo", "SendMessage", old["params"])["id"] == old["task"]["id"], "a retry is the same task"
    assert answer(release.ask("echo", "SendMessage", saying("Hello"))) == "Hello"

    assert state(release.ask("remote", "SendMessage", saying("Triage this"))) == COMPLETED
    assert release.last_request("/task").headers["Authorization"] == "Bearer agent-secret"

    earlier, question = release.facts["calls"]["clerk"]["task"], saying("When can teapots be returned?")
    question["message"]["contextId"] = earlier["contextId"]
    assert state(release.ask("clerk", "SendMessage", question)) == COMPLETED
    asked = release.last_request("/v1/chat/completions")
    assert asked.headers["Authorization"] == "Bearer provider-secret"
    assert b"within ninety days" in asked.body
    assert answer(earlier) in [message["content"] for message in json.loads(asked.body)["messages"]]

    assert release.login("owner").balance()["balance_micros"] == BALANCE_MICROS - 3 * RUN_MICROS - STEP_MICROS


def test_the_paused_task_is_approved_carries_on_and_posts_its_webhook(release):
    paused, admin = release.facts["calls"]["paused"]["task"], release.login("acme-admin")
    assert state(paused) == INPUT_REQUIRED
    (approval,) = items(admin, "/approvals?status=pending")
    admin.api.call("POST", f"/approvals/{approval['id']}/decision", {"approved": True})

    assert answer(release.reply("clerk", paused, "Carry on")) == f"Refunded {json.dumps(REFUND, sort_keys=True)}"
    (call,) = release.tool_calls("/mcp")
    assert call.headers["X-Shop-Key"] == "connector-secret"
    assert admin.balance()["balance_micros"] == BALANCE_MICROS - RUN_MICROS - TOOL_CALL_MICROS - STEP_MICROS

    wait_until(
        lambda: any(COMPLETED.encode() in post.body for post in release.stand_ins.requests_to("/hook")), "a post"
    )
    post = release.last_request("/hook")
    assert post.headers["X-A2A-Notification-Token"] == "webhook-secret"
    assert Webhook(release.facts["webhook_secret"]).verify(post.body, dict(post.headers))["task"]["id"] == paused["id"]


def test_the_answer_to_a_remote_agents_question_resumes_the_same_remote_task(unfinished):
    paused = unfinished.facts["tasks"]["booking"]
    assert (state(paused), text_of(paused["status"]["message"]["parts"])) == (INPUT_REQUIRED, "Which day?")
    assert unfinished.ask("booking", "GetTask", {"id": paused["id"]}).items() >= paused.items()

    task = unfinished.reply("booking", paused, "Friday")
    assert (task["id"], state(task), answer(task)) == (paused["id"], COMPLETED, "Booked for Friday.")
    (sent,) = (each for each in unfinished.stand_ins.requests_to("/booking") if b"GetTask" not in each.body)
    assert json.loads(sent.body)["params"]["message"].items() >= UPSTREAM_IDS.items()
    assert sent.headers["Authorization"] == "Bearer a2a-secret"
    assert charges(unfinished.login("globex-owner"), task) == [RUN_MICROS, RUN_MICROS]


def test_the_answer_to_a_models_question_goes_back_as_the_result_of_its_call(unfinished):
    paused = unfinished.facts["tasks"]["shipping"]
    assert (state(paused), text_of(paused["status"]["message"]["parts"])) == (INPUT_REQUIRED, "Which city?")
    assert unfinished.ask("shipping", "GetTask", {"id": paused["id"]}).items() >= paused.items()

    task = unfinished.reply("shipping", paused, "Lyon")
    assert (task["id"], state(task), answer(task)) == (paused["id"], COMPLETED, "It ships today.")
    (sent,) = unfinished.stand_ins.requests_to("/anthropic/v1/messages")
    (question,), (call,), (result,) = (message["content"] for message in json.loads(sent.body)["messages"])
    assert question["text"] == "Ship my teapot."
    assert (call["id"], call["name"]) == ("toolu_1", "ask_user")
    assert call["input"] == {"questions": [{"question": "Which city?"}]}
    assert (result["tool_use_id"], result["content"]) == ("toolu_1", "Lyon")
    assert charges(unfinished.login("globex-owner"), task) == [RUN_MICROS + STEP_MICROS] * 2


def test_the_run_that_was_killed_in_mid_step_repeats_only_that_step_and_is_charged_once(unfinished):
    killed = unfinished.facts["tasks"]["stock"]
    assert (state(killed), answer(killed)) == (WORKING, "Let me count.\n\nWe have ")

    wait_until(lambda: state(unfinished.ask("stock", "GetTask", {"id": killed["id"]})) != WORKING, "the recovery")
    task = unfinished.ask("stock", "GetTask", {"id": killed["id"]})
    assert (state(task), answer(task)) == (COMPLETED, "Let me count.\n\nWe have 12 teapots.")
    assert task["history"] == killed["history"], "the call and its result are each told once"
    assert unfinished.tool_calls("/stock/mcp") == []

    (sent,) = unfinished.stand_ins.requests_to("/stock/v1/chat/completions")
    question, step, result = (message for message in json.loads(sent.body)["messages"] if message["role"] != "system")
    (call,) = step["tool_calls"]
    assert (question["content"], step["content"]) == ("How many teapots are left?", "Let me count.")
    assert (call["function"]["name"], json.loads(call["function"]["arguments"])) == ("count", {"item": "teapots"})
    assert (result["tool_call_id"], result["content"]) == (call["id"], "12 teapots")

    # The step that was lost is free.
    owner = unfinished.login("globex-owner")
    assert token_counts(task) == (2 * 11, 2 * 7)
    assert charges(owner, task) == [RUN_MICROS + 2 * STEP_MICROS + TOOL_CALL_MICROS]
    assert owner.balance()["held_micros"] == 0
    assert owner.balance()["balance_micros"] == STARTER_MICROS - sum(owner.charges())
