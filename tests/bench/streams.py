"""Measure Portico's memory when idle and with many streams open, each in the middle of a model's answer."""

import argparse
import resource
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from common import CONNECTIONS, Customer, print_table
from harness.management import ExposedAgent, Json
from harness.model import ModelCall, running_model
from harness.portico import running_portico
from harness.processes import server_log
from harness.wire import events, request, rpc, saying, state_of, text_of

FIRST, REST = "Revenue rose ", "by a tenth."
IDLE_SECONDS = 3

carry_on = threading.Event()


def answer(call: ModelCall) -> None:
    call.say(FIRST)
    carry_on.wait()
    call.reply(REST)


def open_stream(agent: ExposedAgent) -> Iterator[Json]:
    """What is left of a stream after its first words."""
    response = request(agent.endpoint_url, agent.key, rpc("SendStreamingMessage", saying("How did we do?")))
    results = (event.get("result", event) for _, event in events(response))
    if not any("artifactUpdate" in result for result in results):
        raise RuntimeError(f"a stream with status {response.status} ended before its first words")
    return results


def finish_stream(stream: Iterator[Json]) -> None:
    *chunks, last = stream
    text = "".join(text_of(chunk["artifactUpdate"]["artifact"]) for chunk in chunks if "artifactUpdate" in chunk)
    if text != REST or "statusUpdate" not in last or state_of(last["statusUpdate"]) != "completed":
        raise RuntimeError(f"a stream went on with {text!r} and ended with {last}")


def measure(streams: int, seconds: int) -> None:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with server_log() as log, running_model(answer) as model, running_portico(log) as portico:
        customer, megabytes = Customer.of(portico), portico.server.resident_megabytes
        provider = customer.org.add_provider("openai", model.base_url)
        agent = customer.expose({"kind": "llm", "provider": provider, "model": "scripted"})
        time.sleep(IDLE_SECONDS)
        figures = {"Idle": megabytes()}

        with ThreadPoolExecutor(CONNECTIONS) as pool:
            opened = list(pool.map(open_stream, [agent] * streams))
        time.sleep(seconds)
        figures[f"{streams:,} open streams"] = megabytes()

        began = time.monotonic()
        carry_on.set()
        for stream in opened:
            finish_stream(stream)
        ending_seconds = time.monotonic() - began
        figures["Peak"] = megabytes(peak=True)
        charges = customer.check_charges(streams, streams)

    print_table(["Portico", "Resident memory"], *((name, f"{size:.0f} MB") for name, size in figures.items()))
    print(f"\nAll finished within {ending_seconds:.1f} s of their release: {charges}. The audit passed.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="tests/bench/run streams", description=__doc__)
    parser.add_argument("--streams", type=int, default=5000, help="how many are open at once (default: 5,000)")
    parser.add_argument("--seconds", type=int, default=20, help="how long they stay open (default: 20, over a lease)")
    measure(**vars(parser.parse_args()))
