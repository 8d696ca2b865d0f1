"""The scripted model. A script answers each call, or else the test does, piece by piece, so that it races no clock."""

import json
import queue
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from harness.loopback import Exchange, http_server
from harness.management import Json
from harness.model_events import Refusal, ToolCall, chunk, tool_call, usage
from harness.processes import PATIENCE_SECONDS

# What `ModelCall.finish` reports, unless it is told otherwise.
INPUT_TOKENS = 11
OUTPUT_TOKENS = 7


class ModelCall:
    """One request to the model. Its methods answer it as a streamed chat completion."""

    def __init__(self, exchange: Exchange) -> None:
        self.path = exchange.path
        self.headers = exchange.headers
        self.body: Json = json.loads(exchange.body)
        self.refused = False
        # Set when the client hangs up on a call that the test answers.
        self.closed = threading.Event()
        self._exchange = exchange
        self._id = f"chatcmpl-{uuid.uuid4().hex}"
        self._begun = False

    @property
    def system(self) -> str:
        return "".join(said["content"] for said in self.body["messages"] if said["role"] == "system")

    @property
    def tools(self) -> dict[str, Json]:
        return {tool["function"]["name"]: tool["function"] for tool in self.body["tools"]}

    @property
    def tool_results(self) -> dict[str, str]:
        return {said["tool_call_id"]: said["content"] for said in self.body["messages"] if said["role"] == "tool"}

    def begin(self) -> None:
        """Send the response's headers, which otherwise go with the first event."""
        if not self._begun:
            self._begun = True
            self._exchange.begin(200, "text/event-stream")

    def think(self, text: str) -> None:
        self._send_chunk(chunk(role="assistant", reasoning_content=text))

    def say(self, text: str) -> None:
        self._send_chunk(chunk(content=text))

    def reply(self, text: str) -> None:
        self.say(text)
        self.finish()

    def call_tools(
        self, *calls: ToolCall, input_tokens: int = INPUT_TOKENS, output_tokens: int = OUTPUT_TOKENS
    ) -> None:
        for index, call in enumerate(calls):
            self._send_chunk(chunk(tool_calls=[tool_call(index, call)]))
        self.finish(input_tokens, output_tokens, "tool_calls")

    def finish(
        self, input_tokens: int = INPUT_TOKENS, output_tokens: int = OUTPUT_TOKENS, reason: str = "stop"
    ) -> None:
        self._send_chunk(chunk(reason))
        self._send_chunk({"choices": [], "usage": usage(input_tokens, output_tokens, input_tokens + output_tokens)})
        self._end()

    def reply_unstreamed(self, text: str, *calls: ToolCall, **message_fields: str) -> None:
        """For agent frameworks. Portico always asks for a stream."""
        tool_calls = [tool_call(index, call) for index, call in enumerate(calls)]
        message = {"role": "assistant", "content": text, "tool_calls": tool_calls or None, **message_fields}
        choice = {"index": 0, "finish_reason": "tool_calls" if calls else "stop", "message": message}
        self._exchange.reply(200, self._head("chat.completion") | {"choices": [choice], "usage": usage()})

    def answer_with(self, outcome: Refusal | list[Json]) -> None:
        """Send a refusal, or a whole stream of any API's events, exactly as given."""
        if isinstance(outcome, Refusal):
            self.refused = True
            self._exchange.reply(outcome.status, outcome.body, outcome.headers)
            return
        self.begin()
        for event in outcome:
            self._exchange.write_event(event, event.get("type"))
        self._end()

    def _head(self, kind: str) -> Json:
        return {"id": self._id, "object": kind, "created": 1, "model": self.body.get("model")}

    def _send_chunk(self, fields: Json) -> None:
        self.begin()
        self._exchange.write_event(self._head("chat.completion.chunk") | fields)

    def _end(self) -> None:
        if "/chat/completions" in self.path:
            self._exchange.write(b"data: [DONE]\n\n")
        # The reader may hang up as soon as it has seen the last event.
        with suppress(OSError, ValueError):
            self._exchange.end()


# It answers through the call's methods, or gives what `ModelCall.answer_with` takes.
Script = Callable[[ModelCall], Refusal | list[Json] | None]


class Model:
    def __init__(self, script: Script | None = None) -> None:
        """Without a script, each call waits for the test to take it with `next_call`."""
        self.url = ""
        self.calls: list[ModelCall] = []
        self._script = script
        self._waiting: queue.Queue[ModelCall] = queue.Queue()

    @property
    def base_url(self) -> str:
        return f"{self.url}/v1"

    def refusals(self) -> int:
        return sum(call.refused for call in self.calls)

    def next_call(self) -> ModelCall:
        try:
            call = self._waiting.get(timeout=PATIENCE_SECONDS)
        except queue.Empty:
            raise TimeoutError("the model was not called") from None
        assert call.path == "/v1/chat/completions"
        assert call.body["stream"]
        return call

    def respond(self, exchange: Exchange) -> None:
        call = ModelCall(exchange)
        self.calls.append(call)
        if self._script is None:
            call.begin()
            self._waiting.put(call)
            # The whole request has been read, so this returns only when the other side hangs up.
            with suppress(ConnectionResetError):
                exchange.rfile.read()
            call.closed.set()
        elif (outcome := self._script(call)) is not None:
            call.answer_with(outcome)


@contextmanager
def running_model(script: Script | None = None) -> Iterator[Model]:
    model = Model(script)
    with http_server(model.respond) as model.url:
        yield model
