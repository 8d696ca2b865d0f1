"""Measure the time that Portico adds to a model's first token."""

import argparse
import threading
import time
from collections.abc import Callable
from http.client import HTTPResponse

from common import Customer, medians, print_table
from harness.model import ModelCall, running_model
from harness.portico import running_portico
from harness.processes import PATIENCE_SECONDS, server_log
from harness.wire import request, rpc, saying

TOKEN = "Revenue"
WARM_UP_CALLS = 20

# The model says no more until the caller has the first token, so that the rest of the answer is not measured.
heard = threading.Semaphore(0)


def answer(call: ModelCall) -> None:
    call.say(TOKEN)
    heard.acquire(timeout=PATIENCE_SECONDS)
    call.finish()


def first_token_ms(way: tuple[Callable[[], HTTPResponse], bytes]) -> float:
    (start, ending), began = way, time.perf_counter()
    with start() as response:
        came = any(TOKEN.encode() in line for line in response)
        elapsed = time.perf_counter() - began
        heard.release()
        if not came or ending not in response.read():
            raise RuntimeError(f"a stream with status {response.status} lacked its token or its end")
    return elapsed * 1000


def measure(calls: int) -> None:
    with server_log() as log, running_model(answer) as model, running_portico(log) as server:
        customer = Customer.of(server)
        provider = customer.org.add_provider("openai", model.base_url)
        agent = customer.expose({"kind": "llm", "provider": provider, "model": "scripted"})

        def directly() -> HTTPResponse:
            return request(
                f"{model.base_url}/chat/completions", "none", {"messages": [{"role": "user", "content": "Hi"}]}
            )

        def through_portico() -> HTTPResponse:
            return request(agent.endpoint_url, agent.key, rpc("SendStreamingMessage", saying("Hi")))

        ways = [(directly, b"[DONE]"), (through_portico, b"TASK_STATE_COMPLETED")]
        medians(ways, first_token_ms, WARM_UP_CALLS)
        direct, through = medians(ways, first_token_ms, calls)
        charges = customer.check_charges(WARM_UP_CALLS + calls, WARM_UP_CALLS + calls)

    figures = {"From the model": direct, "Through Portico": through, "Added": through - direct}
    print_table(["First token", "p50"], *((name, f"{ms:.2f} ms") for name, ms in figures.items()))
    print(f"\nPortico: {charges}. The audit passed.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="tests/bench/run first-token", description=__doc__)
    parser.add_argument("--calls", type=int, default=1000, help="for each way (default: 1,000)")
    measure(parser.parse_args().calls)
