"""Outside callers. Each is an official SDK in a process of its own, as the Python releases cannot share one."""

import atexit
import json
import os
import queue
import subprocess
import sys
import threading
import uuid
from pathlib import Path

from harness.processes import PATIENCE_SECONDS, stop

CLIENTS = Path(__file__).parent.parent / "clients"
SDKS = {
    "python": [sys.executable, CLIENTS / "python_1.py"],
    "javascript": ["node", CLIENTS / "javascript.mjs"],
    "python-0.3": [os.environ.get("INTEROP_PYTHON_0_3"), CLIENTS / "python_0_3.py"],
}


class SdkError(Exception):
    """The SDK raised an error. The text starts with that error's name."""


def message(content, **fields):
    """A user's message, from a text or a list of parts."""
    parts = [{"text": content}] if isinstance(content, str) else content
    return {"messageId": str(uuid.uuid4()), "role": "ROLE_USER", "parts": parts, **fields}


class SdkProcess:
    """A program in clients/. It takes about a second to start, so one that is left idle serves the next caller."""

    def __init__(self, sdk):
        env = {**os.environ, "no_grpc_proxy": "127.0.0.1"}
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(SDKS[sdk], env=env, stdin=pipe, stdout=pipe, encoding="utf-8")
        self._lines = queue.Queue()
        self.unanswered = 0
        threading.Thread(target=self._read_lines, daemon=True).start()
        atexit.register(self.stop)

    def stop(self):
        stop(self._process)
        self._process.stdin.close()

    def start(self, operation, params):
        """Send the request now, and give an iterator of its results."""
        self.unanswered += 1
        print(json.dumps({"operation": operation, "params": params}), file=self._process.stdin, flush=True)
        return self._results()

    def _results(self):
        while "result" in (line := self._next_line()):
            yield line["result"]
        self.unanswered -= 1
        if "error" in line:
            raise SdkError("{name}: {message}".format(**line["error"]))

    def _next_line(self):
        try:
            line = self._lines.get(timeout=PATIENCE_SECONDS)
        except queue.Empty:
            raise TimeoutError("the SDK is still waiting for an answer") from None
        assert line is not None, "the SDK's process exited: see its standard error"
        return json.loads(line)

    def _read_lines(self):
        with self._process.stdout as lines:
            for line in lines:
                self._lines.put(line)
        self._lines.put(None)


_idle = {sdk: [] for sdk in SDKS}


class Caller:
    """Does one thing at a time: read a stream to its end before the next call, or use a second caller."""

    def __init__(self, sdk, card_url, key, extension="", binding="JSONRPC"):
        self._sdk = sdk
        self._binding = binding
        self._process = _idle[sdk].pop() if _idle[sdk] else SdkProcess(sdk)
        self._call("connect", card_url=card_url, key=key, extension=extension, binding=binding)

    def close(self):
        """A stream that is still open is cut, as when a caller dies."""
        process, self._process = self._process, None
        if process is None:
            return
        # A gRPC channel would stay open, and keep trying a server that has gone.
        if process.unanswered or self._binding == "GRPC":
            process.stop()
        else:
            _idle[self._sdk].append(process)

    def send(self, content, *, immediately=False, push=None, **fields):
        configuration = {"returnImmediately": immediately} | ({"taskPushNotificationConfig": push} if push else {})
        return self._call("send", message=message(content, **fields), configuration=configuration)

    def stream(self, content, **fields):
        return self._start("stream", message=message(content, **fields))

    def subscribe(self, task_id):
        return self._start("subscribe", id=task_id)

    def get(self, task_id):
        return self._call("get", id=task_id)

    def cancel(self, task_id):
        return self._call("cancel", id=task_id)

    def list(self, **params):
        return self._call("list", **params)

    def extended_card(self):
        return self._call("extended_card")

    def create_push(self, task_id, **config):
        return self._call("create_push", taskId=task_id, **config)

    def get_push(self, task_id, config_id):
        return self._call("get_push", taskId=task_id, id=config_id)

    def list_push(self, task_id):
        return self._call("list_push", taskId=task_id).get("configs", [])

    def delete_push(self, task_id, config_id):
        self._call("delete_push", taskId=task_id, id=config_id)

    def read_push(self, body):
        """The event in a webhook's body, as the SDK's own types read it."""
        return self._call("read_push", body=body.decode())

    def verified_card(self, jwks, *, extended=False):
        """The card, which the SDK both fetches and verifies."""
        return self._call("verified_card", jwks=jwks, extended=extended)

    def verify(self, card, jwks):
        return self._call("verify", card=card, jwks=jwks)

    def _call(self, operation, **params):
        (result,) = self._start(operation, **params)
        return result

    def _start(self, operation, **params):
        return self._process.start(operation, params)
