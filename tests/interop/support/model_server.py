"""A model server that answers each request with a function of it, and the events to answer with."""

import json
from contextlib import contextmanager
from dataclasses import dataclass, field
from email.message import Message

from harness.loopback import http_server
from support.door import Rpc


@dataclass
class Request:
    path: str
    headers: Message
    body: dict
    refused: bool = False


@dataclass
class Refusal:
    status: int
    body: object


@dataclass
class ModelServer:
    url: str = ""
    requests: list = field(default_factory=list)

    def refusals(self):
        return sum(request.refused for request in self.requests)


def refusal(message, status=400, **fields):
    return Refusal(status, {"error": {"message": message, **fields}})


@contextmanager
def running_model_server(answer):
    """`answer(request)` gives a `Refusal`, or the events of a stream."""
    server = ModelServer()

    def respond(exchange):
        request = Request(exchange.path, exchange.headers, json.loads(exchange.body))
        outcome = answer(request)
        request.refused = isinstance(outcome, Refusal)
        server.requests.append(request)
        if request.refused:
            return exchange.reply(outcome.status, outcome.body)
        exchange.begin(200, "text/event-stream")
        for event in outcome:
            name = f"event: {event['type']}\n" if "type" in event else ""
            exchange.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        if "/chat/completions" in request.path:
            exchange.write(b"data: [DONE]\n\n")
        return exchange.end()

    with http_server(respond) as server.url:
        yield server


def caller_of(http, org, provider, **runtime):
    """Exposes an agent on a new provider, which has only what `provider` adds to a key."""
    provider = {"name": "Models", "kind": "openai", "api_key": "not-a-real-key"} | provider
    provider_id = org.api.call("POST", "/providers", provider)["id"]
    agent = org.expose("Clerk", {"kind": "llm", "provider": provider_id, "model": "small"} | runtime, rate_limit=0)
    return Rpc(http, agent.endpoint_url, agent.key)


def reason(task):
    return task["status"].get("message", {}).get("metadata", {}).get("portico/reason")


def chunk(finish_reason=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}


def usage(input_tokens=10, output_tokens=5, total=15):
    return {"prompt_tokens": input_tokens, "completion_tokens": output_tokens, "total_tokens": total}


def says(text):
    return [chunk(content=text), chunk("stop"), {"choices": [], "usage": usage()}]


def responds(*output):
    """A Responses stream of whole items."""
    items = [{"type": "response.output_item.done", "output_index": n, "item": item} for n, item in enumerate(output)]
    response = {"status": "completed", "output": output, "usage": {"input_tokens": 10, "output_tokens": 5}}
    return [*items, {"type": "response.completed", "response": response}]


def output_message(text):
    return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}


def claude_says(*blocks, stop_reason="end_turn"):
    """A Messages stream of whole blocks."""
    return [
        {"type": "message_start", "message": {"usage": {"input_tokens": 10}}},
        *({"type": "content_block_start", "index": n, "content_block": block} for n, block in enumerate(blocks)),
        {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": 5}},
        {"type": "message_stop"},
    ]
