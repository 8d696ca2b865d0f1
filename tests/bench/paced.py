"""Measure what an answer of 200 tokens, 20 ms apart, costs beside the Rust peer, and how late its text comes."""

import argparse
import json
import time
import uuid
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from statistics import median
from typing import IO

from common import ROUNDS, Customer, percentile, print_table
from harness.model import ModelCall, running_model
from harness.portico import running_portico
from harness.processes import server_log
from harness.wire import answer_of, events, request, rpc, saying, state_of, text_of
from meters import Cost, cost_of
from peers import running_rust_peer
from tool_steps import print_wal_by_steps

# The Rust peer makes the same answer itself, while Portico reads it from a model over HTTP.
TOKEN, TOKENS, GAP_SECONDS = "word ", 200, 0.02
VERSION = {"A2A-Version": "1.0"}

# By each question, when the model sent each token of its answer.
sent_at: dict[str, list[float]] = defaultdict(list)


def answer(call: ModelCall) -> None:
    times = sent_at[call.body["messages"][-1]["content"]]
    for _ in range(TOKENS):
        times.append(time.perf_counter())
        call.say(TOKEN)
        time.sleep(GAP_SECONDS)
    call.finish(output_tokens=TOKENS)


def check_whole(state: str, text: str) -> None:
    if state != "completed" or text != TOKEN * TOKENS:
        raise RuntimeError(f"an answer ended as {state!r}, with the text {text!r}")


def ask_streaming(url: str, key: str, question: str) -> list[float]:
    """When each token came."""
    state, text = "", ""
    came_at: list[float] = []
    with request(url, key, rpc("SendStreamingMessage", saying(question)), VERSION) as response:
        for _, event in events(response):
            match event.get("result"):
                case {"artifactUpdate": update}:
                    text = (text if update.get("append") else "") + text_of(update["artifact"])
                case {"task": task}:
                    state, text = state_of(task), answer_of(task)
                case {"statusUpdate": update}:
                    state = state_of(update)
            came_at += [time.perf_counter()] * (text.count(TOKEN.strip()) - len(came_at))
    check_whole(state, text)
    return came_at


def ask_blocking(url: str, key: str, question: str) -> list[float]:
    with request(url, key, rpc("SendMessage", saying(question)), VERSION) as response:
        task = json.load(response)["result"]["task"]
    check_whole(state_of(task), answer_of(task))
    return []


WAYS = {"Streamed": ask_streaming, "Blocking": ask_blocking}


def at_once(ask: Callable[[str], list[float]], questions: list[str]) -> list[list[float]]:
    """They start over one second, so that their tokens are not in step."""

    def ask_in_turn(index: int) -> list[float]:
        time.sleep(index / len(questions))
        return ask(questions[index])

    with ThreadPoolExecutor(len(questions)) as pool:
        return list(pool.map(ask_in_turn, range(len(questions))))


def costs_by_way(pid: int, answers: int, run: Callable[[str], object]) -> dict[str, Cost]:
    # The first run opens connections and prepares statements.
    run("Streamed")
    return {way: cost_of(partial(run, way), pid, answers) for way in WAYS}


def measure_portico(log: IO[str], answers: int) -> tuple[dict[str, Cost], list[list[float]]]:
    """The costs, and how many milliseconds behind the model each token of each measured stream was."""
    lags: list[list[float]] = []
    with running_model(answer) as model, running_portico(log) as portico:
        customer = Customer.of(portico)
        provider = customer.org.add_provider("openai", model.base_url)
        agent = customer.expose({"kind": "llm", "provider": provider, "model": "scripted"})

        def run(way: str) -> None:
            questions = [uuid.uuid4().hex for _ in range(answers)]
            arrivals = at_once(partial(WAYS[way], agent.endpoint_url, agent.key), questions)
            if way == "Streamed":
                lags[:] = (
                    [(came - sent) * 1000 for sent, came in zip(sent_at[question], came_at, strict=True)]
                    for question, came_at in zip(questions, arrivals, strict=True)
                )

        costs = costs_by_way(portico.server.process.pid, answers, run)
        calls = answers * (len(WAYS) + 1)
        customer.check_charges(calls, calls)
    return costs, lags


def measure_peer(log: IO[str], answers: int) -> dict[str, Cost]:
    with running_rust_peer(log) as peer:
        questions = ["stream"] * answers
        return costs_by_way(peer.pid, answers, lambda way: at_once(partial(WAYS[way], peer.url, "none"), questions))


def print_costs(ours: list[dict[str, Cost]], theirs: list[dict[str, Cost]]) -> None:
    table = []
    for way in WAYS:
        portico, peer = (
            Cost(*map(median, zip(*(costs[way] for costs in rounds), strict=True))) for rounds in (ours, theirs)
        )
        for name, cost in (("Portico", portico), ("Rust peer", peer)):
            table.append([way, name, f"{cost.cpu_ms:.1f} ms", f"{cost.wal_bytes / 1e3:.1f} KB", f"{cost.commits:.1f}"])
        table.append([way, "Rust peer ÷ Portico", *(f"{a / b:.1f}" for a, b in zip(peer, portico, strict=True))])
    print_table(["One answer", "Server", "CPU, with Postgres's", "WAL", "Commits"], *table)


def print_lags(streams: list[list[float]]) -> None:
    lags = {"First text": [each[0] for each in streams], "Later text": [ms for each in streams for ms in each[1:]]}
    print_table(
        ["Behind the model", "p50", "p95", "Most"],
        *([name, *(f"{percentile(ms, percent):.1f} ms" for percent in (50, 95, 100))] for name, ms in lags.items()),
    )


def measure(answers: int, rounds: int) -> None:
    ours, theirs, lags = [], [], []
    with server_log() as log:
        for _ in range(rounds):
            costs, streams = measure_portico(log, answers)
            ours.append(costs)
            lags += streams
            theirs.append(measure_peer(log, answers))
        print_costs(ours, theirs)
        print_lags(lags)
        print_wal_by_steps(log)
    print("\nEvery answer was whole, and Portico charged each once. The audit passed.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="tests/bench/run paced", description=__doc__)
    parser.add_argument("--answers", type=int, default=20, help="how many are in flight at once (default: 20)")
    parser.add_argument("--rounds", type=int, default=ROUNDS, help=f"each cost is their median (default: {ROUNDS})")
    measure(**vars(parser.parse_args()))
