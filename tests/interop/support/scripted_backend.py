"""A remote agent that does what a test tells it to, and a caller with no SDK between it and the wire."""

import json
import threading
import uuid
from contextlib import contextmanager

from harness.loopback import http_server
from harness.processes import wait_until
from support.callers import message
from support.tasks import COMPLETED, INPUT_REQUIRED, WORKING

CARD_PATH = "/.well-known/agent-card.json"
HITL = "https://kagent.dev/extensions/hitl/v1"
FAILED = "TASK_STATE_FAILED"
SEND = "SendStreamingMessage"
TASK_ID = "upstream-task-7f3a"
CONTEXT_ID = "upstream-context-91c2"
# Portico asks for this task to see how the agent answers. Such a request goes by the name PROBE.
NO_SUCH_TASK = "00000000-0000-4000-8000-000000000000"
PROBE = "probe"


def as_parts(content):
    return [{"text": content}] if isinstance(content, str) else content


def agent_message(content, **fields):
    return {"messageId": str(uuid.uuid4()), "role": "ROLE_AGENT", "parts": as_parts(content), **fields}


def task(state=WORKING, text=None, **fields):
    artifacts = [{"artifactId": "reply", "parts": as_parts(text)}] if text else []
    return {"id": TASK_ID, "contextId": CONTEXT_ID, "status": {"state": state}, "artifacts": artifacts, **fields}


def task_0_3(state, text=None):
    artifacts = [{"artifactId": "reply", "parts": [{"kind": "text", "text": text}]}] if text else []
    return task(state, kind="task", artifacts=artifacts)


def status(state, content=None, **fields):
    said = {"message": agent_message(content, **fields)} if content else {}
    return {"statusUpdate": {"taskId": TASK_ID, "contextId": CONTEXT_ID, "status": {"state": state, **said}}}


def chunk(content, *, append=False, **fields):
    artifact = {"artifactId": "reply", "parts": as_parts(content), **fields}
    return {"artifactUpdate": {"taskId": TASK_ID, "contextId": CONTEXT_ID, "artifact": artifact, "append": append}}


def hitl(payload):
    """The fields of a message that carries `payload`."""
    return {"extensions": [HITL], "metadata": {HITL: payload}}


def responds(code, body, **headers):
    def script(request):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        request.send_response(code)
        fields = {"Content-Type": "application/json", "Content-Length": len(data), "Connection": "close", **headers}
        for name, value in fields.items():
            request.send_header(name.replace("_", "-"), value)
        request.end_headers()
        request.wfile.write(data)

    return script


def returns(result):
    return responds(200, {"jsonrpc": "2.0", "id": 1, "result": result})


def errs(code, text):
    return responds(200, {"jsonrpc": "2.0", "id": 1, "error": {"code": code, "message": text}})


def streams(*events, then="end"):
    """Bytes are sent as they are. `then` is "end", "drop" (the connection) or "hang"."""

    def script(request):
        request.begin(200, "text/event-stream")
        for event in events:
            reply = {"jsonrpc": "2.0", "id": 1, "result": event}
            request.write(b"data: %b\n\n" % (event if isinstance(event, bytes) else json.dumps(reply).encode()))
        if then == "end":
            request.end()
        elif then == "hang":
            hangs(request)

    return script


def answers(content):
    return streams({"task": task()}, chunk(content), status(COMPLETED))


def pauses(content, state=INPUT_REQUIRED, **fields):
    return streams({"task": task()}, status(state, content, **fields))


def hangs(request):
    request.backend.stopping.wait()


def drops(request):
    """Closes the connection without a word."""


def in_turn(*scripts):
    remaining = iter(scripts)
    return lambda request: next(remaining)(request)


class Backend:
    """`on` holds a script for each JSON-RPC method, or for a path. Anything else is 404."""

    def __init__(self):
        self.url = None
        self.requests = []
        self.stopping = threading.Event()
        self.card = {
            "name": "Scripted",
            "capabilities": {"streaming": True},
            "supportedInterfaces": [{"protocolBinding": "JSONRPC", "protocolVersion": "1.0", "url": "/elsewhere"}],
        }
        self.on = {
            CARD_PATH: lambda request: responds(200, self.card)(request),
            PROBE: errs(-32001, "Task not found"),
            SEND: answers("Done."),
            "CancelTask": returns(task("TASK_STATE_CANCELED")),
        }

    def runtime(self, **fields):
        return {"kind": "remote", "dialect": "a2a", "url": self.url, **fields}

    def offer_hitl(self):
        self.card["capabilities"]["extensions"] = [{"uri": HITL, "required": False}]

    def speak_0_3(self):
        self.card |= {"supportedInterfaces": [], "url": self.url, "protocolVersion": "0.3.0"}

    def received(self, name):
        return [request for request in self.requests if request.name == name]

    def wait_for(self, name):
        wait_until(lambda: self.received(name), f"the backend to get {name}")
        return self.received(name)[0]

    def messages(self):
        return [request.json["params"]["message"] for request in self.received(SEND)]

    def respond(self, request):
        request.backend = self
        request.json = json.loads(request.body or "{}")
        request.name = request.json.get("method", request.path)
        if request.json.get("params") == {"id": NO_SUCH_TASK}:
            request.name = PROBE
        self.requests.append(request)
        self.on.get(request.name, responds(404, {}))(request)


@contextmanager
def running_backend():
    backend = Backend()
    with http_server(backend.respond) as backend.url:
        try:
            yield backend
        finally:
            backend.stopping.set()


class Wire:
    """Calls an exposed agent in JSON-RPC."""

    def __init__(self, http, agent, **headers):
        self.http, self.agent = http, agent
        self.headers = {"Authorization": f"Bearer {agent.key}", **headers}

    def post(self, method, **params):
        return self.http.post(self.agent.endpoint_url, json=self._envelope(method, params), headers=self.headers)

    def call(self, method, **params):
        response = self.post(method, **params)
        assert "result" in response.json(), response.text
        return response.json()["result"]

    def send(self, content="Hello.", **fields):
        return self.call("SendMessage", message=message(content, **fields))["task"]

    def start(self, content="Hello."):
        return self.call("SendMessage", message=message(content), configuration={"returnImmediately": True})["task"]

    def get(self, task_id):
        return self.call("GetTask", id=task_id)

    def at_rest(self, task_id):
        running = ("TASK_STATE_SUBMITTED", WORKING)
        wait_until(lambda: self.get(task_id)["status"]["state"] not in running, "the task to come to rest")
        return self.get(task_id)

    def events(self, method, **params):
        body = self._envelope(method, params)
        with self.http.stream("POST", self.agent.endpoint_url, json=body, headers=self.headers) as response:
            assert response.headers["content-type"].startswith("text/event-stream"), response.read()
            for line in response.iter_lines():
                if line.startswith("data:"):
                    yield json.loads(line.removeprefix("data:"))["result"]

    def stream(self, content="Hello.", **fields):
        return self.events(SEND, message=message(content, **fields))

    @staticmethod
    def _envelope(method, params):
        return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def said(task):
    return "".join(part["text"] for part in task["status"]["message"]["parts"])


def settled_charges(org):
    wait_until(lambda: org.balance()["held_micros"] == 0, "the holds to be released")
    return org.charges()


def health(org, wire):
    return org.api.call("GET", f"/agents/{wire.agent.slug}")["health"]
