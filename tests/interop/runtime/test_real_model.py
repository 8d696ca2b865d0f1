"""The main job on real input: a real model answers the official client, and the charge is what the model counted."""

import math
from fractions import Fraction

import pytest

from support.door import caller_of
from support.real_model import (
    CONTEXT_TOKENS,
    read_anthropic,
    read_openai,
    read_responses,
    recording_relay,
    running_llama,
)
from support.tasks import COMPLETED, Stream, answer, reason, response_parts, state, token_counts

# Unequal and not round, so that swapped counts or a wrong rounding change the charge.
RUN_MICROS = 700
INPUT_MICROS_PER_MTOK = 3_100_007
OUTPUT_MICROS_PER_MTOK = 15_300_011

PROVIDERS = {"chat": {}, "responses": {"api": "responses"}, "messages": {"kind": "anthropic"}}
READERS = {"chat": read_openai, "responses": read_responses, "messages": read_anthropic}
on_each_api = pytest.mark.parametrize("api", PROVIDERS)


def cost_micros(input_tokens, output_tokens):
    tokens = input_tokens * INPUT_MICROS_PER_MTOK + output_tokens * OUTPUT_MICROS_PER_MTOK
    return RUN_MICROS + math.ceil(Fraction(tokens, 1_000_000))


@pytest.fixture(scope="module", autouse=True)
def _prices(portico):
    price = {"input_micros_per_mtok": INPUT_MICROS_PER_MTOK, "output_micros_per_mtok": OUTPUT_MICROS_PER_MTOK}
    portico.platform.call("PUT", "/prices", {"run_micros": RUN_MICROS, "tool_call_micros": 0, "default_model": price})


@pytest.fixture(scope="module")
def llama_port():
    with running_llama() as port:
        yield port


@pytest.fixture
def relay(llama_port):
    with recording_relay(llama_port) as recording:
        yield recording


@pytest.fixture
def llama(llama_port):
    return {"base_url": f"http://127.0.0.1:{llama_port}/v1"}


def add_provider(org, fields):
    return org.api.call("POST", "/providers", {"name": "llama.cpp", "kind": "openai"} | fields)["id"]


@on_each_api
def test_a_streamed_answer_costs_the_tokens_that_the_model_reported(connect_with, org, relay, api):
    relay_url, responses = relay
    provider = add_provider(org, PROVIDERS[api] | {"base_url": f"{relay_url}/v1"})
    agent = org.expose("Geographer", {"kind": "llm", "provider": provider, "model": "smollm2"})
    caller = connect_with("python", agent)
    opening_micros = org.balance()["balance_micros"]

    # The second turn repeats the first, so the model server counts most of its input as read from the cache.
    counts = []
    for turn, question in enumerate(["What is the capital of France?", "And what is the capital of Italy?"]):
        stream = Stream(caller.stream(question, contextId="capitals")).read_to_end()
        task = caller.get(stream.task["id"])

        assert stream.state == COMPLETED, task["status"]
        assert len(responses) == turn + 1
        text, input_tokens, output_tokens = READERS[api](responses[turn])
        assert text.strip()
        assert input_tokens > 0
        assert output_tokens > 0
        assert stream.chunks
        assert stream.text == answer(task) == text
        assert token_counts(task) == (input_tokens, output_tokens)
        counts.append((input_tokens, output_tokens))

    inputs, outputs = zip(*counts, strict=True)
    costs = [cost_micros(*count) for count in counts]
    assert inputs[1] > inputs[0], "the model was not shown the first turn"
    assert sorted(org.charges()) == sorted(costs)
    balance = org.balance()
    assert (balance["balance_micros"], balance["held_micros"]) == (opening_micros - sum(costs), 0)
    (usage,) = org.usage("source,model")
    assert (usage["source"], usage["model"], usage["runs"]) == ("a2a", "smollm2", 2)
    assert (usage["input_tokens"], usage["output_tokens"]) == (sum(inputs), sum(outputs))
    assert usage["cost_micros"] == sum(costs)


@on_each_api
def test_an_answer_that_reaches_the_cap_fails_and_keeps_its_text(http, org, llama, api):
    task = caller_of(http, org, llama | PROVIDERS[api], max_output_tokens=16).send("Tell me a long story.")

    assert (reason(task), token_counts(task)[1]) == ("OUTPUT_LIMIT", 16)
    assert len(answer(task).split()) > 5


def test_a_conversation_goes_on_past_the_models_context_and_each_answer_fits_its_schema(http, org, llama):
    city = {"enum": ["Paris", "Rome"]}
    schema = {"type": "object", "properties": {"city": city}, "required": ["city"], "additionalProperties": False}
    caller = caller_of(http, org, llama, output_schema=schema)
    question = f"{'Rain fell all day. ' * 26}What is the capital of France?"

    tasks = [caller.send(question, contextId="long") for _ in range(3)]

    assert [state(task) for task in tasks] == [COMPLETED] * 3
    assert all(response_parts(task)[1]["data"]["city"] in city["enum"] for task in tasks)
    first, second, third = (token_counts(task)[0] for task in tasks)
    assert second + (second - first) > CONTEXT_TOKENS > third


@on_each_api
def test_the_connection_test_passes_and_the_model_is_listed(org, llama, api):
    provider = f"/providers/{add_provider(org, llama | PROVIDERS[api])}"

    (name,) = org.api.call("GET", f"{provider}/models")["items"]

    assert name.endswith(".gguf")
    assert org.api.call("POST", f"{provider}/connection-test", {"model": name})["ok"]
