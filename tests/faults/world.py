"""The scripts of the model, the MCP server and the webhook receiver. Each notes what it saw in the call's record."""

import json
import time

from faults.plan import Call
from harness.loopback import Exchange
from harness.management import Json
from harness.mcp import McpServer, Tool
from harness.model import Model, ModelCall
from harness.receiver import Post, Receiver

TOOL = "pay"
PAID = "Paid."
WORDS = 6


class World:
    def __init__(self) -> None:
        self.calls: list[Call] = []
        self.model = Model(self.answer)
        self.bank = McpServer(Tool(TOOL, self.pay))
        self.receiver = Receiver(self.receive)

    def respond(self, exchange: Exchange) -> None:
        match exchange.path.split("/")[1:]:
            case ["v1", "chat", "completions"]:
                self.model.respond(exchange)
            case ["mcp"]:
                self.bank.respond(exchange)
            case ["hooks", _]:
                self.receiver.respond(exchange)
            case _:
                exchange.reply(404)

    def answer(self, completion: ModelCall) -> None:
        messages = completion.body["messages"]
        asked = next(message["content"] for message in reversed(messages) if message["role"] == "user")
        call = self.calls[int(asked.split()[-1])]
        call.model_requests += 1
        # A replica that was frozen can find that connecting to the tool server timed out, and go on without it.
        offered = TOOL in completion.tools
        call.reported_paid |= messages[-1]["content"] == PAID
        if call.kind == "gated" and offered and messages[-1]["role"] != "tool":
            completion.call_tools(("call-1", TOOL, {"call": call.number}))
            return
        # No two attempts share a word, so text that is left over from a lost one shows.
        words = [f"{call.number}.{len(call.answers)}.{index} " for index in range(WORDS)]
        call.answers.append("".join(words))
        for index, word in enumerate(words):
            if call.trap and index == WORDS // 2:
                call.trap.hold()
            completion.say(word)
            time.sleep(0.08 if call.kind == "cancelled" else 0.02)
        completion.finish()

    def pay(self, arguments: Json) -> str:
        call = self.calls[arguments["call"]]
        call.payments.append(time.monotonic())
        if call.trap:
            call.trap.hold()
        time.sleep(0.05)
        return PAID

    def receive(self, post: Post) -> int:
        call = self.calls[int(post.path.removeprefix("/hooks/"))]
        call.webhook_attempts += 1
        if call.number % 10 == 0 and call.webhook_attempts == 1:
            return 503
        call.webhooks.setdefault(post.headers["webhook-id"], json.loads(post.body)["task"])
        return 200
