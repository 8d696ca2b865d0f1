"""Everything that the organizations in a release fixture call: models, tools, remote agents and a receiver."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from harness.loopback import Exchange, http_server
from harness.management import Json
from harness.mcp import McpServer, Tool
from harness.model import INPUT_TOKENS, OUTPUT_TOKENS, Model, ModelCall
from harness.model_events import claude_says
from harness.receiver import Receiver

REFUND = {"order": "A-17", "cents": 1250}
UPSTREAM_IDS = {"taskId": "upstream-task-7", "contextId": "upstream-context-7"}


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
    exchange.begin(200, "text/event-stream")
    for result in results:
        exchange.write_event({"jsonrpc": "2.0", "id": request["id"], "result": result})
    exchange.end()


def serve_triage_agent(exchange: Exchange) -> None:
    """An agent of the simple task dialect. One reply serves its health check and its tasks."""
    exchange.reply(200, {"status": "ok", "result": "Triaged."})


def ask_for_city(call: ModelCall) -> list[Json]:
    """On Anthropic's API, it calls `ask_user` in its first step, and answers in the next."""
    block: Json
    if len(call.body["messages"]) == 1:
        arguments = {"questions": [{"question": "Which city?"}]}
        block = {"type": "tool_use", "id": "toolu_1", "name": "ask_user", "input": arguments}
        stop_reason = "tool_use"
    else:
        block = {"type": "text", "text": "It ships today."}
        stop_reason = "end_turn"
    return claude_says(block, stop_reason=stop_reason, input_tokens=INPUT_TOKENS, output_tokens=OUTPUT_TOKENS)


def refund_if_asked(call: ModelCall) -> None:
    last = call.body["messages"][-1]
    if "Refund" in last["content"] and last["role"] == "user":
        call.call_tools(("call-1", "refund", REFUND))
    else:
        call.reply(last["content"] if last["role"] == "tool" else "Déjà vu: it's \\ done.")


class StandIns:
    def __init__(self) -> None:
        self.url = ""
        self.heard: list[Exchange] = []
        # When set, the stock model stops in the middle of its second step until the event happens.
        self.stall: threading.Event | None = None
        refund = Tool("refund", lambda arguments: f"Refunded {json.dumps(arguments, sort_keys=True)}")
        count = Tool("count", lambda arguments: f"12 {arguments['item']}")
        self._routes: dict[str, Callable[[Exchange], None]] = {
            "/v1/chat/completions": Model(refund_if_asked).respond,
            "/v1/models": lambda exchange: exchange.reply(200, {"data": [{"id": "scripted"}]}),
            "/mcp": McpServer(refund).respond,
            "/stock/v1/chat/completions": Model(self._count_stock).respond,
            "/stock/mcp": McpServer(count).respond,
            "/anthropic/v1/messages": Model(ask_for_city).respond,
            "/booking/.well-known/agent-card.json": self._serve_booking_card,
            "/booking": serve_booking_agent,
            "/hook": Receiver().respond,
        }

    def requests_to(self, path: str) -> list[Exchange]:
        return [exchange for exchange in self.heard if exchange.path == path]

    def respond(self, exchange: Exchange) -> None:
        self.heard.append(exchange)
        self._routes.get(exchange.path, serve_triage_agent)(exchange)

    def _serve_booking_card(self, exchange: Exchange) -> None:
        interface = {"url": f"{self.url}/booking", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
        card = {"name": "Booking", "capabilities": {"streaming": True}, "supportedInterfaces": [interface]}
        exchange.reply(200, card)

    def _count_stock(self, call: ModelCall) -> None:
        last = call.body["messages"][-1]
        if last["role"] == "tool":
            call.say("We have ")
            if self.stall:
                self.stall.wait()
            call.reply(f"{last['content']}.")
        else:
            call.say("Let me count.")
            call.call_tools(("call-1", "count", {"item": "teapots"}))


@contextmanager
def running_stand_ins() -> Iterator[StandIns]:
    stand_ins = StandIns()
    with http_server(stand_ins.respond) as stand_ins.url:
        yield stand_ins
