"""What a turn's models cost at their providers, beside what Portico charges."""

import pytest

from harness.management import DEFAULT_RUN_MICROS, ApiError, Organization
from harness.model import running_model
from harness.model_events import chunk, claude_says, output_message, refusal, responds
from support.billed import add_provider, answers, counted, outcome, price, send

STARTER = 5_000_000
PRICES = {"m": price(2, 10, cached=0.5, written=2.5)}


def total(org, *fields):
    [row] = org.usage("")
    return [row[field] for field in fields]


def llm(org, provider, model="m", **fields):
    return org.expose("Analyst", {"kind": "llm", "provider": provider, "model": model, **fields})


def chat(usage):
    return [chunk(content="Done."), chunk("stop"), {"choices": [], "usage": usage}]


def responses(usage):
    events = responds(output_message("Done."))
    events[-1]["response"]["usage"] = usage
    return events


def messages(usage):
    events = claude_says({"type": "text", "text": "Done."}, output_tokens=50)
    events[0]["message"]["usage"] = usage
    return events


PLAIN = {"prompt_tokens": 200, "completion_tokens": 50}
DETAILS = {"cached_tokens": 120, "cache_write_tokens": 30}
RESPONSES = {
    "input_tokens": 200,
    "output_tokens": 50,
    "input_tokens_details": DETAILS,
    "output_tokens_details": {"reasoning_tokens": 20},
}
ANTHROPIC = {"input_tokens": 50, "cache_read_input_tokens": 120, "cache_creation_input_tokens": 30}


def test_each_vendors_counts_are_priced_at_their_rates_and_never_charged(org):
    # Each is 200 tokens in, of which 120 were cached, and 50 out. Then those written to the cache, and the reasoning.
    vendors = {
        "openai": ({"api": "chat"}, answers(200, 50, cached=120, reasoning=20), 0, 20),
        "openrouter": ({"api": "chat"}, chat(PLAIN | {"prompt_tokens_details": DETAILS}), 30, 0),
        "deepseek": ({"api": "chat"}, chat(PLAIN | {"prompt_cache_hit_tokens": 120}), 0, 0),
        "gemini": ({}, chat(PLAIN | {"completion_tokens": 10, "total_tokens": 250, "cached_tokens": 120}), 0, 40),
        "responses": ({"api": "responses"}, responses(RESPONSES), 30, 20),
        "anthropic": ({"kind": "anthropic"}, messages(ANTHROPIC), 30, 0),
    }
    with running_model(lambda call: vendors[call.body["model"]][1]) as model:
        for name, (fields, *_) in vendors.items():
            provider = add_provider(org, model.base_url, prices={name: PRICES["m"]}, **fields)
            assert outcome(send(llm(org, provider, name))) == "completed"

    fields = ["input_tokens", "cached_input_tokens", "reasoning_tokens", "provider_cost_micros", "unpriced_runs"]
    assert {row["model"]: [row[field] for field in fields] for row in org.usage("model")} == {
        name: [200, 120, reasoning, (80 - written) * 2 + 120 * 0.5 + written * 2.5 + 50 * 10, 0]
        for name, (_, _, written, reasoning) in vendors.items()
    }
    assert org.balance()["balance_micros"] == STARTER - len(vendors) * DEFAULT_RUN_MICROS


def test_the_table_prices_known_models_and_the_rest_are_unpriced(org):
    # At the makers' published prices, in dollars for a million tokens. Gemini's double for a prompt over 200,000.
    cases = {
        "gpt-4o-mini": (answers(1000, 100, cached=400), 600 * 0.15 + 400 * 0.075 + 100 * 0.6),
        "gpt-4o-2024-08-06": (answers(100, 10), 100 * 2.5 + 10 * 10),
        "gemini-2.5-pro": (answers(200_000, 100), 200_000 * 1.25 + 100 * 10),
        "gemini-2.5-pro-preview-06-05": (answers(200_002, 100), 200_002 * 2.5 + 100 * 15),
        "openai/gpt-4o": (answers(100, 10), 100 * 2.5 + 10 * 10),
        "gemini/gemini-2.5-pro": (answers(400, 10), 400 * 1.25 + 10 * 10),
        "anthropic/claude-sonnet-4-5": (answers(100, 10), 100 * 3 + 10 * 15),
        "home-made": (answers(100, 10), None),
        "deepseek-r1:7b": (answers(100, 10), None),
        "gpt-4o": (answers(100, 10), 0),
    }
    with running_model(lambda call: cases[call.body["model"]][0]) as model:
        provider = add_provider(org, model.base_url, prices={"gpt-4o": price(0, 0)})
        for name in cases:
            assert outcome(send(llm(org, provider, name))) == "completed"
    assert outcome(send(org.expose("Echo", {"kind": "echo"}))) == "completed"

    found = {row["model"]: (row["provider_cost_micros"], row["unpriced_runs"]) for row in org.usage("model")}
    expected = {name: (round(cost or 0), int(cost is None)) for name, (_, cost) in cases.items()}
    assert found == expected | {None: (0, 0)}


def test_a_request_that_broke_and_its_fallback_each_cost_their_own_price(org):
    def script(call):
        if call.body["model"] == "spare":
            return answers(100, 10)
        # The first is billed though it never stops. The second is refused, and so is free.
        return [chunk(reasoning_content="Hm."), counted(100, 4)] if len(model.calls) == 1 else refusal("Busy", 503)

    with running_model(script) as model:
        provider = add_provider(org, model.base_url, prices=PRICES)
        spare = add_provider(org, model.base_url, prices={"spare": price(0.001, 1)})
        agent = llm(org, provider, fallbacks=[{"provider": spare, "model": "spare"}])
        assert outcome(send(agent)) == "completed"
        assert total(org, "input_tokens", "output_tokens", "provider_cost_micros") == [100, 10, 200 + 40 + 11]

        # A new price holds from the next call, and the earlier row keeps its own.
        org.api.call("PATCH", f"/providers/{spare}", {"prices": {"spare": price(0, 100)}})
        send(agent)
        org.api.call("PATCH", f"/providers/{spare}", {"prices": None})
        send(agent)
    assert total(org, "runs", "unpriced_runs", "provider_cost_micros") == [3, 1, 251 + 1000]


def test_a_remote_agents_tokens_are_its_own_word(portico, org):
    with running_model(lambda _: answers(100, 10)) as model:
        elsewhere = Organization.sign_up(portico.url)
        backend = llm(elsewhere, add_provider(elsewhere, model.base_url, prices=PRICES))
        identity = {"token": backend.key}
        front = org.expose("Front", {"kind": "remote", "url": backend.endpoint_url, "identity": identity})
        assert outcome(send(front)) == "completed"
    fields = ["input_tokens", "output_tokens", "self_reported_runs", "unpriced_runs", "provider_cost_micros"]
    assert total(org, *fields) == [100, 10, 1, 1, 0]
    assert total(elsewhere, *fields) == [100, 10, 0, 0, 300]


def test_bad_prices_are_refused_by_name(org):
    for prices, named in [
        ({"m": price(-1, 1)}, "prices.m.input_micros_per_mtok"),
        ({"m": {"input_micros_per_mtok": 1}}, "output_micros_per_mtok"),
        ({"m": price(1, 1) | {"cached": 1}}, "cached"),
        ({"m": price(1, 1), " m ": price(2, 2)}, "twice"),
    ]:
        with pytest.raises(ApiError) as caught:
            add_provider(org, "http://127.0.0.1:9/v1", prices=prices)
        assert caught.value.status == 400
        assert named in caught.value.body


def test_an_organization_pays_its_own_price_list_with_its_cached_rate(portico, org):
    other = Organization.sign_up(portico.url)
    path = f"/orgs/{org.id}/prices"
    own = {"run_micros": 7, "tool_call_micros": 0, "default_model": price(1, 3, cached=0.25), "models": {}}
    with running_model(lambda _: answers(200, 50, cached=120)) as model:
        agent = llm(org, add_provider(org, model.base_url))
        assert portico.platform.call("PUT", path, own) == own
        assert org.api.call("GET", "/prices") == own
        assert other.api.call("GET", "/prices")["run_micros"] == DEFAULT_RUN_MICROS
        send(agent)
        send(other.expose("Echo", {"kind": "echo"}))
        portico.platform.call("PUT", path, own | {"run_micros": 8})
        send(agent)
        portico.platform.call("DELETE", path)
        send(agent)
    tokens = 80 + 120 // 4 + 150
    assert org.charges() == [DEFAULT_RUN_MICROS, 8 + tokens, 7 + tokens]
    assert other.charges() == [DEFAULT_RUN_MICROS]
    with pytest.raises(ApiError, match="cached_input_micros_per_mtok"):
        portico.platform.call("PUT", path, own | {"default_model": price(1, 3, cached=2)})
