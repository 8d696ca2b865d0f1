"""The model's script for the frameworks' agents. What it does follows from the last message."""

import re
import uuid

THOUGHT = "PRIVATE PLAN"
GREETING = "Hello wörld, ha ha ha."
PREAMBLE = "Let me check."
QUESTION = "Which town?"
LONG_ANSWER = " ".join(f"word{number}" for number in range(1500))
CALLS = {"weather": {"town": "Leeds"}, "ask_customer": {"question": QUESTION}, "pay": {"cents": 1250}}
USAGE = {"input_tokens": 10, "output_tokens": 5}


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


def clerk(call):
    text, tool = reply_to(call.body["messages"])
    tool_calls = [(f"call_{uuid.uuid4().hex[:8]}", tool, CALLS[tool])] if tool else []
    if not call.body.get("stream"):
        call.reply_unstreamed(text, *tool_calls, reasoning_content=THOUGHT)
        return
    call.think(THOUGHT)
    for word in re.findall(r"\s*\S+", text):
        call.say(word)
    if tool_calls:
        call.call_tools(*tool_calls, **USAGE)
    else:
        call.finish(**USAGE)
