"""Calls whose cost matters: a provider with prices, a model that reports given counts, and a call's outcome."""

import json

from harness.model_events import chunk, tool_call
from harness.wire import request, rpc, saying, state_of


def price(input_micros, output_micros, cached=None, written=None):
    """From micro-dollars for each token."""
    rates = {"input": input_micros, "cached_input": cached, "cache_write": written, "output": output_micros}
    return {f"{name}_micros_per_mtok": round(rate * 10**6) for name, rate in rates.items() if rate is not None}


def add_provider(org, base_url, kind="openai", **fields):
    return org.api.call("POST", "/providers", {"name": kind, "kind": kind, "base_url": base_url, **fields})["id"]


def counted(prompt, completion, cached=0, reasoning=0):
    usage = {
        "prompt_tokens": prompt,
        "completion_tokens": completion,
        "total_tokens": prompt + completion,
        "prompt_tokens_details": {"cached_tokens": cached},
        "completion_tokens_details": {"reasoning_tokens": reasoning},
    }
    return {"choices": [], "usage": usage}


def answers(*counts, **details):
    return [chunk(content="Done."), chunk("stop"), counted(*counts, **details)]


def calls_tool(name, arguments, *counts, **details):
    call = tool_call(0, ("call-1", name, arguments))
    return [chunk(tool_calls=[call]), chunk("tool_calls"), counted(*counts, **details)]


def send(agent, text="Hi", url=None, key=None, **fields):
    """Gives the task, or the error of a call that was refused."""
    params = saying(text)
    params["message"] |= fields
    body = rpc("SendMessage", params)
    with request(url or agent.endpoint_url, key or agent.key, body, {"A2A-Version": "1.0"}) as response:
        reply = json.loads(response.read())
    return reply.get("error") or reply["result"]["task"]


def outcome(sent):
    """A task's state or `refused`, with the reason if there is one."""
    if "status" not in sent:
        return f"refused {sent['data'][0]['reason']}"
    reason = sent["status"].get("message", {}).get("metadata", {}).get("portico/reason")
    return f"{state_of(sent)} {reason}" if reason else state_of(sent)
