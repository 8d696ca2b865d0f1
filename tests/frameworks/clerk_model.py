"""An OpenAI-compatible model for the frameworks' agents. What it does follows from the last message."""

import json
import re
import uuid
from contextlib import contextmanager

from harness.loopback import http_server

THOUGHT = "PRIVATE PLAN"
GREETING = "Hello wörld, ha ha ha."
PREAMBLE = "Let me check."
QUESTION = "Which town?"
LONG_ANSWER = " ".join(f"word{number}" for number in range(1500))
CALLS = {"weather": {"town": "Leeds"}, "ask_customer": {"question": QUESTION}, "pay": {"cents": 1250}}
USAGE = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}


def text_of(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def reply_to(messages):
    """The text, and the name of the tool to call, if any."""
    said = text_of(messages[-1])
    if messages[-1]["role"] == "tool":
        return "It is sunny." if "sunny" in said else f"The tool said: {said}", None
    if said in CALLS:
        return PREAMBLE if said == "weather" else "", said
    if said == "count":
        return f"You have sent {sum(message['role'] == 'user' for message in messages)} messages.", None
    return LONG_ANSWER if said == "long" else GREETING, None


def respond(exchange):
    request = json.loads(exchange.body)
    text, tool = reply_to(request["messages"])
    function = {"name": tool, "arguments": json.dumps(CALLS.get(tool))}
    calls = (
        [{"index": 0, "id": f"call_{uuid.uuid4().hex[:8]}", "type": "function", "function": function}] if tool else None
    )
    head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": 1, "model": "small"}
    ending = {"index": 0, "finish_reason": "tool_calls" if tool else "stop"}
    if not request.get("stream"):
        message = {"role": "assistant", "content": text, "reasoning_content": THOUGHT, "tool_calls": calls}
        choices = [ending | {"message": message}]
        return exchange.reply(200, head | {"object": "chat.completion", "choices": choices, "usage": USAGE})
    words = ({"content": word} for word in re.findall(r"\s*\S+", text))
    deltas = [{"role": "assistant", "reasoning_content": THOUGHT}, *words, *([{"tool_calls": calls}] if tool else [])]
    chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    exchange.begin(200, "text/event-stream")
    for chunk in [*chunks, {"choices": [ending | {"delta": {}}]}, {"choices": [], "usage": USAGE}]:
        exchange.write(f"data: {json.dumps(head | {'object': 'chat.completion.chunk'} | chunk)}\n\n".encode())
    exchange.write(b"data: [DONE]\n\n")
    return exchange.end()


@contextmanager
def running_clerk_model():
    with http_server(respond) as url:
        yield f"{url}/v1"
