"""llama.cpp serving a small real model, and a relay that records what it says and counts."""

import json
import os
from contextlib import closing, contextmanager
from http.client import HTTPConnection

from harness.loopback import http_server
from harness.processes import PATIENCE_SECONDS, free_port, serving

CONTEXT_TOKENS = 512


@contextmanager
def running_llama():
    """Yield the port of a server that speaks all three model APIs."""
    port = free_port()
    command = [os.environ["INTEROP_LLAMA_SERVER"], "--model", os.environ["INTEROP_MODEL"]]
    command += [
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "--ctx-size",
        str(CONTEXT_TOKENS),
        "--parallel",
        "1",
        "--temp",
        "0",
    ]
    # Its threads spin while they wait for each other, which is very slow on a busy machine.
    command += ["--threads", "1"]
    with serving(command, f"http://127.0.0.1:{port}/health"):
        yield port


@contextmanager
def recording_relay(port):
    """Yield a URL that relays to `port`, and a list that gains each response's SSE events, as a list of JSON."""
    responses = []

    def relay(exchange):
        events = []
        responses.append(events)
        with closing(HTTPConnection("127.0.0.1", port, timeout=PATIENCE_SECONDS)) as upstream:
            upstream.request(exchange.command, exchange.path, exchange.body, dict(exchange.headers))
            response = upstream.getresponse()
            exchange.begin(response.status, response.getheader("Content-Type"))
            for line in response:
                if line.startswith(b"data: {"):
                    events.append(json.loads(line.removeprefix(b"data: ")))
                exchange.write(line)
            exchange.end()

    with http_server(relay) as url:
        yield url, responses


def read_openai(events):
    """The text, input tokens and output tokens of a streamed chat completion."""
    text = "".join(choice["delta"].get("content") or "" for event in events for choice in event["choices"])
    (usage,) = (event["usage"] for event in events if event.get("usage"))
    return text, usage["prompt_tokens"], usage["completion_tokens"]


def read_responses(events):
    """The same for a streamed response."""
    response = events[-1]["response"]
    text = "".join(part["text"] for item in response["output"] for part in item["content"])
    return text, response["usage"]["input_tokens"], response["usage"]["output_tokens"]


def read_anthropic(events):
    """The same for a streamed message, whose `input_tokens` leaves out those read from or written to the cache."""
    text = "".join(event["delta"]["text"] for event in events if event["type"] == "content_block_delta")
    usage = {}
    for event in events:
        usage |= event.get("message", event).get("usage", {})
    cached = usage.get("cache_read_input_tokens", 0) + usage.get("cache_creation_input_tokens", 0)
    return text, usage["input_tokens"] + cached, usage["output_tokens"]
