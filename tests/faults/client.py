"""A caller that behaves as the manual says: it repeats a request until some replica answers, and resumes streams."""

import json
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from http.client import HTTPException, HTTPResponse

from faults.plan import FINAL, Call
from harness.management import Json
from harness.wire import events, request, rpc, saying, state_of

# Short, so that a caller soon leaves a frozen replica. Repeating a request is always safe.
SILENCE_SECONDS = 5
GIVE_UP_SECONDS = 240
NOT_CANCELABLE = -32002
REFUSALS = {"unfunded": "INSUFFICIENT_FUNDS", "capped": "BUDGET_SPENT"}


class Unavailable(Exception):
    pass


class Refused(Exception):
    def __init__(self, status: int, body: Json) -> None:
        super().__init__(f"{status} {body}")
        self.status, self.body = status, body


def checked(status: int, body: Json) -> Json:
    if status in (429, 503) or "UNAVAILABLE" in json.dumps(body.get("error")):
        raise Unavailable
    if status != 200 or "error" in body:
        raise Refused(status, body)
    return body


def read(response: HTTPResponse) -> Json:
    # A replica that has just woken can take a new connection for a slow one, and answer 408.
    if response.status == 408:
        raise Unavailable
    body = response.read()
    if not body:
        raise Refused(response.status, {})
    return checked(response.status, json.loads(body))


class Client:
    def __init__(self, call: Call, in_rotation: Callable[[], list[str]], hooks_url: str) -> None:
        self.call, self.in_rotation, self.last_url = call, in_rotation, ""
        self.agent = call.tenant.echo if call.echoes else call.tenant.clerk
        self.path = f"/api/v1/a2a/agents/{self.agent.slug}"
        self.deadline = time.monotonic() + GIVE_UP_SECONDS
        self.params: Json = saying(call.text) | {"configuration": {}}
        if call.context_id:
            self.params["message"]["contextId"] = call.context_id
        if call.pushes:
            self.params["configuration"]["taskPushNotificationConfig"] = {"url": f"{hooks_url}/{call.number}"}

    def run(self) -> None:
        ways = {"streamed": self.stream, "retried": self.retry, "gated": self.gate, "cancelled": self.cancel}
        self.call.began_at = time.monotonic()
        try:
            self.call.outcome = ways.get(self.call.kind, self.send)()
            self.call.ended_at = time.monotonic()
        except Exception as error:
            self.call.refused = self.call.kind in REFUSALS and REFUSALS[self.call.kind] in str(error)
            self.call.error = None if self.call.refused else repr(error)

    def pause(self, seconds: float) -> None:
        if time.monotonic() > self.deadline:
            raise RuntimeError(f"no end in {GIVE_UP_SECONDS} s")
        time.sleep(self.call.chance.uniform(0, 2 * seconds))

    def open(self, path: str, token: str, body: Json | None, headers: Mapping[str, str]) -> HTTPResponse:
        """Each request goes to another replica than the last, unless it is a send on its way into a trap."""
        urls, trap = self.in_rotation(), self.call.trap
        self.last_url = self.call.chance.choice([url for url in urls if url != self.last_url] or urls)
        if trap and not trap.reached.is_set() and body and body.get("params") is self.params:
            self.last_url = trap.replica_url
        return request(self.last_url + path, token, body, headers, SILENCE_SECONDS)

    def insist(self, path: str, token: str, body: Json | None, headers: Mapping[str, str] = {}) -> Json:
        while True:
            with suppress(OSError, HTTPException, Unavailable), self.open(path, token, body, headers) as response:
                return read(response)
            self.pause(0.2)

    def ask(self, method: str, params: Json, headers: Mapping[str, str] = {}) -> Json:
        result = self.insist(self.path, self.agent.key, rpc(method, params), headers)["result"]
        task: Json = result.get("task", result)
        self.call.task_ids.add(task["id"])
        return task

    def send(self, headers: Mapping[str, str] = {}) -> Json:
        return self.ask("SendMessage", self.params, headers)

    def retry(self) -> Json:
        """Send while the task runs and after it has ended, with only the header to say that it is the same."""
        for immediately in (True, False, False):
            self.params["message"]["messageId"] += "+"
            self.params["configuration"]["returnImmediately"] = immediately
            task = self.send({"X-Request-Id": f"request-{self.call.number}"})
        return task

    def cancel(self) -> Json:
        self.params["configuration"]["returnImmediately"] = True
        task_id = self.send()["id"]
        self.pause(0.25)
        try:
            return self.ask("CancelTask", {"id": task_id})
        except Refused as refusal:
            if refusal.body.get("error", {}).get("code") != NOT_CANCELABLE:
                raise
        return self.ask("GetTask", {"id": task_id})

    def gate(self) -> Json:
        self.send()
        # A resend before the decision must change nothing.
        task = self.send()
        if state_of(task) != "input-required":
            return task
        path, token = f"/api/v1/orgs/{self.call.tenant.org.id}/approvals", str(self.call.tenant.org.api.token)
        pending = self.insist(f"{path}?status=pending&limit=100", token, None)["items"]
        (approval,) = (each for each in pending if each["arguments"] == {"call": self.call.number})
        self.call.decided_at = time.monotonic()
        try:
            self.insist(f"{path}/{approval['id']}/decision", token, {"approved": self.call.approve})
        except Refused as refusal:
            # An earlier attempt went through, and its reply was lost.
            if refusal.status != 409:
                raise
        return self.send()

    def stream(self) -> Json:
        while True:
            with suppress(OSError, HTTPException, Unavailable):
                if self.read_some():
                    return self.ask("GetTask", {"id": self.call.stream[0][1]["task"]["id"]})
            self.pause(0.05)

    def read_some(self) -> bool:
        """Read the stream on from where it broke, and hang up at random. True once it has ended."""
        seen, body, headers = self.call.stream, rpc("SendStreamingMessage", self.params), {}
        if seen:
            body = rpc("SubscribeToTask", {"id": seen[0][1]["task"]["id"]})
            headers = {"Last-Event-ID": str(seen[-1][0])}
        with self.open(self.path, self.agent.key, body, headers) as response:
            if "event-stream" not in response.headers.get("Content-Type", ""):
                raise Refused(response.status, read(response))
            self.call.resumes += bool(seen)
            for event_id, event in events(response):
                result = checked(200, event)["result"]
                seen.append((int(event_id), result))
                if "task" in result:
                    self.call.task_ids.add(result["task"]["id"])
                if "statusUpdate" in result and state_of(result["statusUpdate"]) in FINAL:
                    return True
                if self.call.chance.random() < 0.2:
                    break
        return False
