"""Measure Portico's peak memory under one organization's heaviest requests, and what they cost another's calls."""

import argparse
import json
import socket
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from urllib.parse import urlsplit

from common import ECHO, Customer, print_table
from harness.loopback import Exchange, http_server
from harness.management import ExposedAgent, Json
from harness.portico import running_portico
from harness.processes import server_log
from harness.wire import request, rpc, saying, state_of

MIB = 1 << 20
PATIENCE_SECONDS = 300
ROWS = [{"id": n, "name": "tea", "qty": 3} for n in range(100_000)]
TINY_OBJECTS = [{"": 0}] * 450_000

# What became of each request.
Outcomes = list[str]
Load = Callable[[Customer], Outcomes]


def send(agent: ExposedAgent, **fields: object) -> tuple[str, Json]:
    """Give the task's state, or the refusal's status, and the task."""
    body = rpc("SendMessage", {"message": saying("Hello")["message"] | fields})
    try:
        response = request(agent.endpoint_url, agent.key, body, timeout=PATIENCE_SECONDS)
    except ConnectionError:
        return "closed", {}
    # Parsing the history of a large task here would take the processor from the server.
    reply = response.read()
    if response.status != 200:
        return str(response.status), {}
    task = json.JSONDecoder().raw_decode(reply[: reply.index(b',"timestamp"')].decode() + "}}}}")[0]["result"]["task"]
    return state_of(task), task


def at_once(count: int, agent: ExposedAgent, **fields: object) -> Outcomes:
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(lambda _: send(agent, **fields)[0], range(count)))


def messages(count: int, **fields: object) -> Load:
    return lambda customer: at_once(count, customer.expose(ECHO), **fields)


def remote_answers(count: int, part: Json) -> Load:
    status = {"state": "TASK_STATE_COMPLETED"}
    task = {"id": "t", "contextId": "c", "status": status, "artifacts": [{"artifactId": "a", "parts": [part]}]}
    answer = json.dumps({"jsonrpc": "2.0", "id": 1, "result": {"task": task}}, separators=(",", ":")).encode()

    def respond(exchange: Exchange) -> None:
        if not exchange.body:
            interface = {"url": "/", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
            card = {"name": "Reports", "capabilities": {"streaming": True}, "supportedInterfaces": [interface]}
            exchange.reply(200, card)
        elif json.loads(exchange.body)["method"] == "GetTask":
            exchange.reply(200, {"jsonrpc": "2.0", "id": 1, "error": {"code": -32001, "message": "Task not found"}})
        else:
            exchange.begin(200, "text/event-stream")
            exchange.write(b"data: %b\n\n" % answer)
            exchange.end()

    def load(customer: Customer) -> Outcomes:
        with http_server(respond) as url:
            return at_once(count, customer.expose({"kind": "remote", "url": url}))

    return load


def held_open(count: int, url: str, key: str, declared_bytes: int, body: bytes) -> Outcomes:
    """Open connections that send `body` and read no more than their status."""
    target = urlsplit(url)
    head = f"POST {target.path} HTTP/1.1\r\nHost: x\r\nAuthorization: {key}\r\nContent-Length: {declared_bytes}\r\n\r\n"
    outcomes = []
    with ExitStack() as stack:
        for _ in range(count):
            connection = stack.enter_context(socket.create_connection((target.hostname, target.port), 1))
            with suppress(OSError):
                connection.sendall(head.encode() + body)
            try:
                outcomes.append(connection.recv(12)[9:].decode() or "closed")
            except OSError as error:
                outcomes.append("waiting" if isinstance(error, TimeoutError) else "closed")
    return outcomes


def unfinished_bodies(customer: Customer) -> Outcomes:
    agent = customer.expose(ECHO)
    return held_open(150, agent.endpoint_url, agent.key, 4 * MIB, b" " * (4 * MIB - 1))


def unread_replies(customer: Customer) -> Outcomes:
    agent = customer.expose(ECHO)
    _, task = send(agent, parts=[{"text": "x" * (4 * MIB - 1000)}])
    get = json.dumps(rpc("GetTask", {"id": task["id"]})).encode()
    return held_open(150, agent.endpoint_url, agent.key, len(get), get)


LOADS: dict[str, Load] = {
    "4 MiB of table rows": messages(1, parts=[{"data": {"rows": ROWS}}]),
    "4 MiB of tiny objects": messages(1, parts=[{"data": {"rows": TINY_OBJECTS}}]),
    "4 MiB of tiny objects in metadata": messages(1, metadata={"rows": TINY_OBJECTS}),
    "4 MiB of text": messages(1, parts=[{"text": "x" * (4 * MIB - 1000)}]),
    "100,000 parts": messages(1, parts=[{"data": 0}] * 100_000),
    "40 messages of 4 MiB at once": messages(40, parts=[{"text": "x" * (4 * MIB - 1000)}]),
    "150 unfinished bodies": unfinished_bodies,
    "150 replies of 8 MiB that nobody reads": unread_replies,
    "A remote answer of 30 MiB of text": remote_answers(1, {"text": "x" * 30 * MIB}),
    "A remote answer of 30 MiB of tiny objects": remote_answers(1, {"data": {"rows": TINY_OBJECTS * 10}}),
    "8 remote answers of 30 MiB at once": remote_answers(8, {"text": "x" * 30 * MIB}),
}


@contextmanager
def timed_calls(agent: ExposedAgent) -> Iterator[list[float]]:
    """Make one small call after another meanwhile. Yield the seconds that each takes."""
    seconds: list[float] = []
    done = threading.Event()

    def call() -> None:
        while not done.wait(0.02):
            began = time.monotonic()
            outcome, _ = send(agent)
            seconds.append(time.monotonic() - began)
            if outcome != "completed":
                raise RuntimeError(f"another organization's call ended with {outcome}")

    with ThreadPoolExecutor(1) as pool:
        calling = pool.submit(call)
        try:
            yield seconds
        finally:
            done.set()
        calling.result()


def measure(only: str) -> None:
    rows = []
    for name, load in LOADS.items():
        if only not in name:
            continue
        with server_log() as log, running_portico(log) as portico:
            customer, neighbour = Customer.of(portico), Customer.of(portico).expose(ECHO)
            with timed_calls(neighbour) as seconds:
                outcomes = ", ".join(f"{count} {outcome}" for outcome, count in Counter(load(customer)).items())
            peak = portico.server.resident_megabytes(peak=True)
            rows.append((name, outcomes, f"{peak:.0f} MB", f"{max(seconds, default=0) * 1000:.0f} ms"))
    print_table(["Load", "Outcome", "Peak memory", "Another organization's slowest call"], *rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="tests/bench/run memory", description=__doc__)
    parser.add_argument("--only", default="", help="a part of the name of the loads to run")
    measure(**vars(parser.parse_args()))
