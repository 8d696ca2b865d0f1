"""Everything that the organizations in a release fixture call: models, tools, remote agents and a receiver."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from harness.loopback import Exchange, http_server
from harness.management import Json
from harness.mocks import INPUT_TOKENS, OUTPUT_TOKENS, Completion, serve_tool

REFUND = {"order": "A-17", "cents": 1250}
UPSTREAM_IDS = {"taskId": "upstream-task-7", "contextId": "upstream-context-7"}


def send_events(exchange: Exchange, events: list[Json]) -> None:
    exchange.begin(200, "text/event-stream")
    for event in events:
        # Anthropic names each event after its type. A2A's have none.
        name = f"event: {event['type']}\n" if "type" in event else ""
        exchange.write(f"{name}data: {json.dumps(event)}\n\n".encode())
    exchange.end()


def serve_booking_agent(exchange: Exchange) -> None:
    """An A2A agent that asks a question in a new task, and completes a task that is answered."""
    request = json.loads(exchange.body)
    if request["method"] == "GetTask":
        error = {"code": -32001, "message": "Task not found"}
        exchange.reply(200, {"jsonrpc": "2.0", "id": request["id"], "error": error})
        return
    message = request["params"]["message"]
    results: list[Json]
    if "taskId" in message:
        artifact = {"artifactId": "booking", "parts": [{"text": f"Booked for {message['parts'][0]['text']}."}]}
        results = [
            {"artifactUpdate": {**UPSTREAM_IDS, "artifact": artifact, "lastChunk": True}},
            {"statusUpdate": {**UPSTREAM_IDS, "status": {"state": "TASK_STATE_COMPLETED"}}},
        ]
    else:
        task = {"id": UPSTREAM_IDS["taskId"], "contextId": UPSTREAM_IDS["contextId"]}
        question = {"messageId": "question", "role": "ROLE_AGENT", "parts": [{"text": "Which day?"}]}
        results = [
            {"task": {**task, "status": {"state": "TASK_STATE_WORKING"}}},
            {"statusUpdate": {**UPSTREAM_IDS, "status": {"state": "TASK_STATE_INPUT_REQUIRED", "message": question}}},
        ]
    send_events(exchange, [{"jsonrpc": "2.0", "id": request["id"], "result": result} for result in results])


def serve_asking_model(exchange: Exchange) -> None:
    """A model on Anthropic's API that calls `ask_user` in its first step, and answers in the next."""
    block: Json
    if len(json.loads(exchange.body)["messages"]) == 1:
        arguments = {"questions": [{"question": "Which city?"}]}
        block = {"type": "tool_use", "id": "toolu_1", "name": "ask_user", "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
        stop_reason = "tool_use"
    else:
        block = {"type": "text", "text": ""}
        delta = {"type": "text_delta", "text": "It ships today."}
        stop_reason = "end_turn"
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": 1}
    events: list[Json] = [
        {"type": "message_start", "message": {"id": "msg_1", "role": "assistant", "content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": OUTPUT_TOKENS}},
        {"type": "message_stop"},
    ]
    send_events(exchange, events)


@dataclass
class StandIns:
    url: str = ""
    heard: list[Exchange] = field(default_factory=list)
    # When set, the stock model stops in the middle of its second step until the event happens.
    stall: threading.Event | None = None

    def requests_to(self, path: str) -> list[Exchange]:
        return [exchange for exchange in self.heard if exchange.path == path]

    def respond(self, exchange: Exchange) -> None:
        self.heard.append(exchange)
        if exchange.path == "/v1/chat/completions":
            completion = Completion(exchange)
            last = completion.request["messages"][-1]
            if "Refund" in last["content"] and last["role"] == "user":
                completion.call_tool("refund", REFUND)
            else:
                completion.say(last["content"] if last["role"] == "tool" else "Déjà vu: it's \\ done.")
                completion.finish()
        elif exchange.path == "/v1/models":
            exchange.reply(200, {"data": [{"id": "scripted"}]})
        elif exchange.path == "/mcp":
            serve_tool(exchange, "refund", lambda arguments: f"Refunded {json.dumps(arguments, sort_keys=True)}")
        elif exchange.path == "/stock/v1/chat/completions":
            self.serve_stock_model(Completion(exchange))
        elif exchange.path == "/stock/mcp":
            serve_tool(exchange, "count", lambda arguments: f"12 {arguments['item']}")
        elif exchange.path == "/anthropic/v1/messages":
            serve_asking_model(exchange)
        elif exchange.path == "/booking/.well-known/agent-card.json":
            interface = {"url": f"{self.url}/booking", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
            card = {"name": "Booking", "capabilities": {"streaming": True}, "supportedInterfaces": [interface]}
            exchange.reply(200, card)
        elif exchange.path == "/booking":
            serve_booking_agent(exchange)
        else:
            exchange.reply(200, {"status": "ok", "result": "Triaged."})

    def serve_stock_model(self, completion: Completion) -> None:
        last = completion.request["messages"][-1]
        if last["role"] == "tool":
            completion.say("We have ")
            if self.stall:
                self.stall.wait()
            completion.say(f"{last['content']}.")
            completion.finish()
        else:
            completion.say("Let me count.")
            completion.call_tool("count", {"item": "teapots"})


@contextmanager
def running_stand_ins() -> Iterator[StandIns]:
    stand_ins = StandIns()
    with http_server(stand_ins.respond) as stand_ins.url:
        yield stand_ins
