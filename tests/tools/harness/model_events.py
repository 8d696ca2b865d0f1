"""Refusals and events for a model's script to answer with, in each of the three APIs."""

import json
from dataclasses import dataclass, field

from harness.management import Json

# Its id, the tool's name and the arguments.
ToolCall = tuple[str, str, Json]


@dataclass
class Refusal:
    status: int
    body: object
    headers: dict[str, str] = field(default_factory=dict)


def refusal(message: str, status: int = 400, **fields: object) -> Refusal:
    return Refusal(status, {"error": {"message": message, **fields}})


def chunk(finish_reason: str | None = None, **delta: object) -> Json:
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}


def tool_call(index: int, call: ToolCall) -> Json:
    call_id, name, arguments = call
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"index": index, "id": call_id, "type": "function", "function": function}


def usage(input_tokens: int = 10, output_tokens: int = 5, total: int = 15) -> Json:
    return {"prompt_tokens": input_tokens, "completion_tokens": output_tokens, "total_tokens": total}


def says(text: str) -> list[Json]:
    """A chat completion's stream."""
    return [chunk(content=text), chunk("stop"), {"choices": [], "usage": usage()}]


def responds(*output: Json) -> list[Json]:
    """A Responses stream of whole items."""
    items = [{"type": "response.output_item.done", "output_index": n, "item": item} for n, item in enumerate(output)]
    response = {"status": "completed", "output": output, "usage": {"input_tokens": 10, "output_tokens": 5}}
    return [*items, {"type": "response.completed", "response": response}]


def output_message(text: str) -> Json:
    return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}


def claude_says(
    *blocks: Json, stop_reason: str = "end_turn", input_tokens: int = 10, output_tokens: int = 5
) -> list[Json]:
    """A Messages stream of whole blocks."""
    return [
        {"type": "message_start", "message": {"usage": {"input_tokens": input_tokens}}},
        *({"type": "content_block_start", "index": n, "content_block": block} for n, block in enumerate(blocks)),
        {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": output_tokens}},
        {"type": "message_stop"},
    ]
