"""A grant's budget for what models cost, and the cap on one task. Each is checked against the provider's own bill."""

import base64
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from harness.management import DEFAULT_RUN_MICROS, ApiError
from harness.model import running_model
from harness.model_events import Refusal, chunk, output_message, refusal, responds
from harness.portico import running_replica
from harness.postgres import rows
from harness.processes import PATIENCE_SECONDS, wait_until
from support.billed import add_provider, answers, calls_tool, counted, outcome, price, send

TOKEN_MICROS = 100
STEP_TOKENS = 10
STEP_MICROS = STEP_TOKENS * TOKEN_MICROS
TOOL_MICROS = 100


class Vendor:
    """Bills for output alone, and keeps to the request's cap, as a real one does."""

    def __init__(self, script=lambda call: answers(50, STEP_TOKENS)):
        self.script = script
        self.tokens = []

    def __call__(self, call):
        cap = call.body["max_tokens"]
        self.tokens.append(min(cap, STEP_TOKENS))
        return self.script(call) if cap >= STEP_TOKENS else [chunk(content="Do"), chunk("length"), counted(50, cap)]

    @property
    def bill(self):
        return sum(self.tokens) * TOKEN_MICROS


def add_agent(org, model, name="Analyst", runtime=None, **settings):
    provider = add_provider(org, model.base_url, prices={"m": price(0, TOKEN_MICROS)})
    runtime = {"kind": "llm", "provider": provider, "model": "m", "max_output_tokens": STEP_TOKENS} | (runtime or {})
    return org.expose(name, runtime, rate_limit=0, max_tasks=0, **settings)


def set_budget(org, agent, micros):
    path = f"/agents/{agent.slug}/grants/{agent.key_id}"
    return org.api.call("PUT", path, {"monthly_provider_budget_micros": micros})


def spent(org):
    [row] = org.usage("")
    return row["cost_micros"], row["provider_cost_micros"]


def test_calls_at_once_on_two_replicas_spend_the_budget_and_no_more(portico, org):
    vendor = Vendor()
    budget = 7 * STEP_MICROS + 3 * TOKEN_MICROS + 99
    with running_model(vendor) as model, running_replica(portico.env) as second:
        agent = add_agent(org, model)
        set_budget(org, agent, budget)
        urls = [agent.endpoint_url, agent.endpoint_url.replace(portico.url, second.url)] * 12
        with ThreadPoolExecutor(len(urls)) as pool:
            outcomes = Counter(pool.map(lambda url: outcome(send(agent, url=url)), urls))
        assert outcomes == {"completed": 7, "failed OUTPUT_LIMIT": 1, "refused BUDGET_SPENT": 16}
        assert vendor.bill == budget - 99
        assert spent(org) == (8 * DEFAULT_RUN_MICROS, vendor.bill)

        assert set_budget(org, agent, vendor.bill + STEP_MICROS)["provider_spent_micros"] == vendor.bill
        assert [outcome(send(agent)) for _ in range(2)] == ["completed", "refused BUDGET_SPENT"]
        set_budget(org, agent, None)
        assert outcome(send(agent)) == "completed"


def test_a_retry_needs_room_of_its_own(org):
    vendor = Vendor(lambda _: [chunk(reasoning_content="Hm."), counted(50, STEP_TOKENS)])
    with running_model(vendor) as model:
        agent = add_agent(org, model)
        set_budget(org, agent, 2 * STEP_MICROS)
        assert outcome(send(agent)) == "failed BUDGET_SPENT"
    assert vendor.bill == spent(org)[1] == 2 * STEP_MICROS


@pytest.mark.parametrize(
    "reply",
    [[chunk(role="assistant")], refusal("max_tokens or model output limit was reached")],
    ids=["breaks off", "thinks to its cap"],
)
def test_a_request_that_the_provider_never_counts_takes_all_that_was_held(org, reply):
    vendor = Vendor(lambda _: reply)
    with running_model(vendor) as model:
        agent = add_agent(org, model)
        set_budget(org, agent, STEP_MICROS)
        assert [outcome(send(agent)).split()[0] for _ in range(2)] == ["failed", "refused"]
    assert vendor.bill == spent(org)[1] == STEP_MICROS


def test_a_refused_request_is_not_left_for_a_crash_to_count(portico, org):
    slow_down = Refusal(429, {"error": {"message": "Slow down"}}, {"Retry-After": "50"})
    under_way = f"SELECT FROM open_task WHERE org_id = '{org.id}' AND meter -> 'provider' ? 'under_way'"
    with ThreadPoolExecutor() as pool, running_model(lambda _: slow_down) as model:
        pool.submit(send, add_agent(org, model, max_task_cost_micros=10**6))
        wait_until(lambda: model.refusals() > 0, "the refusal")
        wait_until(lambda: not rows(portico.database_url, under_way), "the refusal to be stored")
        [task] = org.api.call("GET", "/tasks")["items"]
        assert task["state"] == "working"
        org.api.call("POST", f"/tasks/{task['id']}/cancel")
    assert spent(org)[1] == 0


def test_the_responses_api_is_not_asked_for_more_than_is_held(org):
    with running_model(lambda _: responds(output_message("Done."))) as model:
        provider = add_provider(org, model.base_url, api="responses", prices={"m": price(0, TOKEN_MICROS)})
        agent = add_agent(org, model, runtime={"provider": provider})
        # It takes no output cap under 16.
        for tokens, expected in [(15, "failed OUTPUT_LIMIT"), (16, "completed")]:
            set_budget(org, agent, tokens * TOKEN_MICROS)
            assert outcome(send(agent)) == expected
    assert [call.body["max_output_tokens"] for call in model.calls] == [16]


def test_a_large_image_holds_no_more_than_its_allowance(org):
    image = {"raw": base64.b64encode(b"\x89PNG\r\n\x1a\n" + bytes(300_000)).decode(), "mediaType": "image/png"}
    with running_model(Vendor()) as model:
        provider = add_provider(org, model.base_url, prices={"m": price(1, 1)})
        agent = add_agent(org, model, runtime={"provider": provider}, max_task_cost_micros=60_000)
        assert outcome(send(agent, parts=[image])) == "completed"


def test_deleting_a_sub_agents_conversation_makes_no_room_under_a_cap(org):
    def script(call):
        delegate = next((name for name in call.tools if "helper" in name), None)
        if delegate and call.tool_results:
            return calls_tool("ask_user", {"question": "Which?"}, 50, 1)
        return calls_tool(delegate, {"message": "Go"}, 50, 1) if delegate else answers(50, 1)

    with running_model(script) as model:
        helper = add_agent(org, model, "Helper")
        task = send(add_agent(org, model, "Lead", {"sub_agents": [helper.slug]}, max_task_cost_micros=10**6))
    [child] = org.api.call("GET", f"/tasks/{task['id']}")["children"]
    with pytest.raises(ApiError, match="cost cap"):
        org.api.call("DELETE", f"/conversations/{child['conversation_id']}")
    org.api.call("POST", f"/tasks/{task['id']}/cancel")
    org.api.call("DELETE", f"/conversations/{child['conversation_id']}")


def test_a_cap_refuses_a_model_with_no_price_and_passes_over_such_a_fallback(org):
    with running_model(lambda call: refusal("No quota", 402) if call.body["model"] == "m" else answers(50, 1)) as model:
        for capped in ["grant", "task"]:
            cap = 10**6 if capped == "task" else None
            agent = add_agent(org, model, runtime={"model": "home-made"}, max_task_cost_micros=cap)
            set_budget(org, agent, 10**6 if capped == "grant" else None)
            refused = send(agent)
            assert outcome(refused) == "refused UNPRICED_MODEL"
            assert "home-made" in refused["message"]
        assert not model.calls
        assert not org.charges()

        spare = add_provider(org, model.base_url, prices={"priced": price(0, 1)})
        for names, expected in [(["home-made"], "failed PROVIDER_ERROR"), (["home-made", "priced"], "completed")]:
            fallbacks = [{"provider": spare, "model": name} for name in names]
            agent = add_agent(org, model, runtime={"fallbacks": fallbacks}, max_task_cost_micros=10**6)
            assert outcome(send(agent)) == expected
        assert [call.body["model"] for call in model.calls] == ["m", "m", "priced"]


@pytest.mark.parametrize("steps", [1, 2, 5, 6])
def test_a_tasks_cap_counts_both_costs_of_its_sub_agents(org, steps):
    def script(call):
        # The lead never stops delegating.
        delegate = next((name for name in call.tools if "helper" in name), None)
        return calls_tool(delegate, {"message": "Go"}, 50, STEP_TOKENS) if delegate else answers(50, STEP_TOKENS)

    # The lead's fee, and then its steps and the helper's by turns. A helper's comes with a tool call and a run fee.
    fees = DEFAULT_RUN_MICROS + steps // 2 * (TOOL_MICROS + DEFAULT_RUN_MICROS)
    cap = fees + steps * STEP_MICROS
    vendor = Vendor(script)
    with running_model(vendor) as model:
        helper = add_agent(org, model, "Helper")
        lead = add_agent(org, model, "Lead", {"sub_agents": [helper.slug]}, max_task_cost_micros=cap)
        for tasks in [1, 2]:
            assert outcome(send(lead)) == "failed TASK_COST_LIMIT"
            assert spent(org) == (tasks * fees, tasks * steps * STEP_MICROS)
    assert vendor.bill == 2 * steps * STEP_MICROS


def test_an_answer_that_a_tasks_cap_cuts_off_says_so(org):
    with running_model(Vendor()) as model:
        agent = add_agent(org, model, max_task_cost_micros=DEFAULT_RUN_MICROS + 4 * TOKEN_MICROS)
        assert outcome(send(agent)) == "failed TASK_COST_LIMIT"
    assert spent(org) == (DEFAULT_RUN_MICROS, 4 * TOKEN_MICROS)


def test_a_sub_agents_own_cap_holds_under_an_agent_with_none(org):
    def script(call):
        delegate = next(name for name in call.tools if "helper" in name)
        return answers(50, 1) if call.tool_results else calls_tool(delegate, {"message": "Go"}, 50, 1)

    with running_model(script) as model:
        helper = add_agent(org, model, "Helper", max_task_cost_micros=DEFAULT_RUN_MICROS)
        assert outcome(send(add_agent(org, model, "Lead", {"sub_agents": [helper.slug]}))) == "completed"
    assert "limit on its cost" in model.calls[1].tool_results["call-1"]


def test_a_tasks_cap_counts_all_of_its_turns(org):
    turn = DEFAULT_RUN_MICROS + STEP_MICROS
    with running_model(Vendor(lambda _: calls_tool("ask_user", {"question": "Which?"}, 50, STEP_TOKENS))) as model:
        agent = add_agent(org, model, max_task_cost_micros=2 * turn + TOKEN_MICROS)
        task = send(agent)
        replies = [outcome(send(agent, "That one", taskId=task["id"])) for _ in range(2)]
        assert replies == ["input-required", "refused TASK_COST_LIMIT"]
        assert sum(spent(org)) == 2 * turn

        # The task still waits, so the owner can let it go on.
        org.api.call("PATCH", f"/agents/{agent.slug}/a2a", {"max_task_cost_micros": 3 * turn})
        assert outcome(send(agent, "That one", taskId=task["id"])) == "input-required"


@pytest.mark.waits
def test_a_request_that_is_lost_in_a_crash_counts_as_all_that_was_held(portico, org):
    killed = threading.Event()
    vendor = Vendor(lambda _: killed.wait(PATIENCE_SECONDS) and answers(50, STEP_TOKENS))

    def call(agent, replica):
        with suppress(OSError):
            send(agent, url=agent.endpoint_url.replace(portico.url, replica.url))

    with running_model(vendor) as model, ThreadPoolExecutor() as pool:
        tight, roomy = (
            add_agent(org, model, max_task_cost_micros=DEFAULT_RUN_MICROS + steps * STEP_MICROS) for steps in [1, 2]
        )
        with running_replica(portico.env) as doomed:
            pool.map(call, [tight, roomy], [doomed] * 2)
            wait_until(lambda: len(vendor.tokens) == 2, "both requests")
            with doomed.server.killed():
                killed.set()
        wait_until(lambda: org.usage("")[0]["runs"] == 2, "both tasks to be recovered", 90)
    ended = {task["agent"]: (task["state"], task["reason"]) for task in org.api.call("GET", "/tasks")["items"]}
    assert ended == {tight.slug: ("failed", "TASK_COST_LIMIT"), roomy.slug: ("completed", None)}
    assert vendor.bill == spent(org)[1] == 3 * STEP_MICROS
