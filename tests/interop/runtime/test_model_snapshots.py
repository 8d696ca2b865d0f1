"""Each API's translation. Portico and the vendor's own SDK read the same streams, and must make the same of them.

`NAME.jsonl` is a model's stream, and `NAME.json` what Portico sent and answered.
UPDATE_SNAPSHOTS=1 rewrites the latter.
"""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import anthropic
import httpx2
import openai
import pytest
from anthropic.types import RawMessageStreamEvent
from anthropic.types.message_create_params import MessageCreateParamsStreaming
from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.types.chat import ChatCompletionChunk
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses import ResponseStreamEvent
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from pydantic import TypeAdapter

from harness.model import running_model
from support.door import caller_of
from support.tasks import reason, state, text_of, token_counts

SNAPSHOTS = Path(__file__).with_name("model_snapshots")
PROVIDERS = {"chat": {"api": "chat"}, "responses": {"api": "responses"}, "messages": {"kind": "anthropic"}}
EVENT_TYPES = {"chat": ChatCompletionChunk, "responses": ResponseStreamEvent, "messages": RawMessageStreamEvent}
REQUEST_TYPES = {
    "chat": CompletionCreateParamsStreaming,
    "responses": ResponseCreateParamsStreaming,
    "messages": MessageCreateParamsStreaming,
}
RUNTIME = {"instructions": "Be brief.", "builtin_tools": ["create_report"], "reasoning_effort": "low"}
QUESTION = [
    {"text": "What is in these?"},
    {"raw": "iVBORw==", "mediaType": "image/png"},
    {"raw": "JVBERg==", "mediaType": "application/pdf", "filename": "q3.pdf"},
]
HELLO = {"model": "small", "messages": [{"role": "user", "content": "Hi"}]}


@dataclass
class Step:
    text: str
    arguments: list
    tokens: tuple
    cut_off: bool
    # The step as the next request should carry it.
    replay: list


def stream(name):
    return [json.loads(line) for line in (SNAPSHOTS / f"{name}.jsonl").read_text(encoding="utf-8").splitlines()]


def client(sdk, url):
    return sdk(base_url=url, api_key="not-a-real-key", http_client=httpx2.Client(trust_env=False))


def read_chat(url):
    accumulated = ChatCompletionStreamState()
    for chunk in client(openai.OpenAI, url).chat.completions.create(**HELLO, stream=True):
        accumulated.handle_chunk(chunk)
    completion = accumulated.current_completion_snapshot
    (choice,) = completion.choices
    replay = choice.message.to_dict(exclude_none=True)
    for call in replay.get("tool_calls", []):
        del call["index"]
    arguments = [call.function.arguments for call in choice.message.tool_calls or []]
    tokens = (completion.usage.prompt_tokens, completion.usage.completion_tokens)
    return Step(choice.message.content, arguments, tokens, choice.finish_reason == "length", [replay])


def read_responses(url):
    with client(openai.OpenAI, url).responses.stream(model="small", input="Hi") as events:
        response = list(events)[-1].response
    arguments = [item.arguments for item in response.output if item.type == "function_call"]
    tokens = (response.usage.input_tokens, response.usage.output_tokens)
    replay = [item.to_dict(exclude_none=True, warnings=False) for item in response.output]
    return Step(response.output_text, arguments, tokens, response.status == "incomplete", replay)


def read_messages(url):
    with client(anthropic.Anthropic, url).messages.stream(**HELLO, max_tokens=100) as events:
        message = events.get_final_message()
    text = "".join(block.text for block in message.content if block.type == "text")
    arguments = [json.dumps(block.input) for block in message.content if block.type == "tool_use"]
    used = message.usage
    tokens = (used.input_tokens + used.cache_read_input_tokens + used.cache_creation_input_tokens, used.output_tokens)
    replay = [{"role": "assistant", "content": [block.to_dict(exclude_none=True) for block in message.content]}]
    return Step(text, arguments, tokens, message.stop_reason == "max_tokens", replay)


READERS = {"chat": read_chat, "responses": read_responses, "messages": read_messages}


def evaluated(value):
    """Runs the checks that pydantic puts off until an `Iterable` is read, and reads arguments as the JSON they are."""
    if isinstance(value, dict):
        return {name: json.loads(one) if name == "arguments" else evaluated(one) for name, one in value.items()}
    return [evaluated(item) for item in value] if isinstance(value, list | Iterator) else value


@pytest.mark.parametrize("scene", ["answer", "calls", "cut-off"])
@pytest.mark.parametrize("api", PROVIDERS)
def test_a_step_is_read_as_the_sdk_reads_it_and_written_as_the_sdk_types_it(http, org, api, scene):
    events = stream(f"{api}-{scene}")
    for event in events:
        TypeAdapter(EVENT_TYPES[api]).validate_python(event)
    streams = iter([events, events, stream(f"{api}-answer")])
    with running_model(lambda _: next(streams)) as server:
        step = READERS[api](server.url)
        task = caller_of(http, org, PROVIDERS[api] | {"base_url": server.url}, **RUNTIME).send(QUESTION)
    requests = [request.body for request in server.calls[1:]]
    artifacts = {artifact["name"]: text_of(artifact["parts"]) for artifact in task["artifacts"]}

    seen = {"state": state(task), "reason": reason(task), "artifacts": artifacts, "tokens": list(token_counts(task))}
    # Only the step with calls has a second request, which holds all of the first.
    seen |= {"last_request": requests[-1]} if scene == "calls" else {}
    snapshot = SNAPSHOTS / f"{api}-{scene}.json"
    if os.environ.get("UPDATE_SNAPSHOTS"):
        snapshot.write_text(json.dumps(seen, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
    assert seen == json.loads(snapshot.read_text(encoding="utf-8"))

    request_type = TypeAdapter(REQUEST_TYPES[api])
    for request in requests:
        # Validation leaves out the fields that the SDK does not have.
        assert evaluated(request_type.validate_python(request)).keys() == request.keys()
    assert artifacts.pop("response").split("\n\n")[0] == step.text
    assert (reason(task) == "OUTPUT_LIMIT") == step.cut_off
    assert token_counts(task) == tuple(tokens * len(requests) for tokens in step.tokens)
    reports = [] if step.cut_off else [json.loads(arguments) for arguments in step.arguments]
    assert artifacts == {report["title"]: report["content"] for report in reports}
    if reports:
        first, second = (request.get("input") or request["messages"] for request in requests)
        assert evaluated(second[len(first) :][: len(step.replay)]) == evaluated(step.replay)
