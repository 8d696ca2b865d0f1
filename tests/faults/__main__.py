"""Send mixed calls to three replicas while they, Postgres and Redis fail, then check that nothing was lost."""

import argparse
import random
import time
from collections import Counter
from contextlib import suppress

from faults.checker import CHECKS, Evidence
from faults.cluster import Cluster, running_cluster
from faults.plan import (
    INPUT_MICROS,
    OUTPUT_MICROS,
    PROVIDER_STEP_MICROS,
    PROVIDER_TOKEN_MICROS,
    RUN_MICROS,
    TOOL_MICROS,
    WEIGHTS,
    Caps,
    Tenant,
    draw_calls,
)
from faults.sabotage import sabotage
from faults.storm import Storm
from faults.world import TOOL, World
from harness.loopback import http_server
from harness.management import Json, Organization
from harness.model import OUTPUT_TOKENS
from harness.outages import Postgres
from harness.portico import Portico, audit, environment
from harness.postgres import rows, scratch_database
from harness.processes import server_log, wait_until

# One funded tenant has no caps, and two have caps that they never reach.
FUNDED_CAPS = [None, Caps(10**10, 10**6), Caps(10**10, 10**6)]
SETTLE_SECONDS = 150
UNSETTLED = "SELECT FROM task WHERE open UNION ALL SELECT FROM webhook_delivery WHERE status = 'pending'"


def add_tenant(portico: Portico, world_url: str, credit_micros: int, caps: Caps | None = None) -> Tenant:
    org = Organization.sign_up(portico.url)
    portico.platform.call("POST", f"/orgs/{org.id}/credits", {"amount_micros": credit_micros, "reference": "faults"})
    connector = org.api.call("POST", "/connectors", {"name": "bank", "url": f"{world_url}/mcp"})["id"]
    provider = org.add_provider("openai", f"{world_url}/v1")
    price = {"input_micros_per_mtok": 0, "output_micros_per_mtok": PROVIDER_TOKEN_MICROS * 10**6}
    org.api.call("PATCH", f"/providers/{provider}", {"prices": {"scripted": price}})
    runtime: Json = {"kind": "llm", "provider": provider, "model": "scripted", "connectors": [connector]}
    # So that the worst case of a request is what the provider really bills, and no cap has slack to hide in.
    runtime["max_output_tokens"] = OUTPUT_TOKENS
    # Out of reach, but not 0, which would switch the limits off.
    limits = {"rate_limit": 1_000_000, "max_tasks": 1000, "task_ttl": "1d"}
    echo, clerk = org.expose("Echo", {"kind": "echo"}, **limits), org.expose("Clerk", runtime, **limits)
    org.api.call("PATCH", f"/agents/{clerk.slug}", {"guardrails": [{"tool": TOOL, "action": "require_approval"}]})
    if caps:
        org.api.call("PATCH", f"/agents/{clerk.slug}/a2a", {"max_task_cost_micros": caps.task_micros})
        budget = {"monthly_provider_budget_micros": caps.provider_budget_micros}
        org.api.call("PUT", f"/agents/{clerk.slug}/grants/{clerk.key_id}", budget)
    return Tenant(org, credit_micros, echo, clerk, caps)


def weather(cluster: Cluster, world: World, world_url: str, calls: int, rounds: int, chance: random.Random) -> None:
    portico = cluster.replicas[0]
    tokens = {"input_micros_per_mtok": INPUT_MICROS * 10**6, "output_micros_per_mtok": OUTPUT_MICROS * 10**6}
    prices = {"run_micros": RUN_MICROS, "tool_call_micros": TOOL_MICROS, "default_model": tokens}
    portico.platform.call("PUT", "/prices", prices)
    kinds = chance.choices(list(WEIGHTS), list(WEIGHTS.values()), k=calls)
    funded = [add_tenant(portico, world_url, 10**10, caps) for caps in FUNDED_CAPS]
    poor = add_tenant(portico, world_url, kinds.count("unfunded") // 2 * RUN_MICROS + 1)
    # Its tokens are free of Portico's charge, so its tasks can afford one request each, and never a second.
    tight = Caps(kinds.count("capped") // 2 * PROVIDER_STEP_MICROS, RUN_MICROS + PROVIDER_STEP_MICROS)
    capped = add_tenant(portico, world_url, 10**10, tight)
    free_tokens = {"input_micros_per_mtok": 0, "output_micros_per_mtok": 0}
    portico.platform.call("PUT", f"/orgs/{capped.org.id}/prices", prices | {"default_model": free_tokens})
    world.calls += draw_calls(kinds, funded, {"unfunded": poor, "capped": capped}, chance)
    Storm(cluster, Postgres.scratch(), world.calls, funded, f"{world_url}/hooks", chance).run(rounds)


def settle(cluster: Cluster, database_url: str) -> None:
    # If this runs out, the checker says what is left.
    with suppress(TimeoutError):
        wait_until(lambda: not rows(database_url, UNSETTLED), "the last webhooks", SETTLE_SECONDS)
    cluster.wait_until_ready()


def tally(seen: Evidence) -> dict[str, int]:
    """What the run went through. None of it may be zero, or the checks would have had nothing to judge."""
    return {
        "Calls": len(seen.calls),
        "Calls refused for want of funds": sum(call.refused and call.kind == "unfunded" for call in seen.calls),
        "Calls refused by a budget": sum(call.refused and call.kind == "capped" for call in seen.calls),
        "Tasks recovered from a lapsed lease": sum(task["crashes"] > 0 for task in seen.tasks),
        "Model steps repeated": sum(len(call.answers[1:]) for call in seen.calls),
        "Those under a cap": sum(len(call.answers[1:]) for call in seen.calls if call.tenant.caps),
        "Streams resumed": sum(call.resumes for call in seen.calls),
        "Approved actions run to their end": sum(call.reported_paid for call in seen.calls),
        "Tool calls held through a deploy or an outage": sum(call.trap.survives for call in seen.calls if call.trap),
        "Webhooks delivered": len(seen.deliveries),
    }


def main(calls: int, rounds: int, seed: int) -> None:
    print(f"Seed {seed}", flush=True)
    began, world = time.monotonic(), World()
    with server_log() as log, scratch_database() as database_url, http_server(world.respond) as world_url:
        env = environment(database_url, PORTICO_STARTER_CREDIT_MICROS="0", PORTICO_LOG="error")
        with running_cluster(env, log) as cluster:
            weather(cluster, world, world_url, calls, rounds, random.Random(seed))
            went_back_to_redis = int(cluster.redis.ask("dbsize")) > 0
            settle(cluster, database_url)

        seen = Evidence(world.calls, cluster.losses, database_url)
        counts, states = tally(seen), Counter(f"Tasks {task['state']}" for task in seen.tasks)
        print("\n| What | Count |\n| --- | --- |")
        print("\n".join(f"| {name} | {count:,} |" for name, count in (counts | states).items()))
        if findings := [f"{check.__name__}: {finding}" for check in CHECKS for finding in check(seen)]:
            raise RuntimeError(f"{len(findings)} findings with seed {seed}:\n" + "\n".join(findings[:30]))
        if not all(counts.values()):
            raise RuntimeError("the run missed something that it is meant to test")
        audit(env)

        expected = sabotage(world.calls, database_url)
        seen = Evidence(world.calls, cluster.losses, database_url)
        if blind := [check.__name__ for check in CHECKS if expected[check] not in "".join(check(seen))]:
            raise RuntimeError(f"these checks missed the damage that was done for them: {blind}")
        if not went_back_to_redis:
            raise RuntimeError("no replica went back to Redis after its restart")
    print(f"\nAll {len(CHECKS)} checks passed, and each then found its own sabotage. {time.monotonic() - began:.0f} s.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="tests/faults/run", description=__doc__)
    parser.add_argument("--short", action="store_true", help="240 calls and one round of faults, not 10,000 and four")
    parser.add_argument("--seed", type=int, default=1, help="picks the calls, and the faults' order and victims")
    options = parser.parse_args()
    main(*((240, 1) if options.short else (10_000, 4)), options.seed)
