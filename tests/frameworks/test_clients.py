"""Each framework's client ends with the exact text, under Portico's default settings and its own."""

import json
import tempfile
import time
from pathlib import Path

import pytest

from environments import run_script
from harness.model import running_model
from support.scripted_backend import SEND, chunk, running_backend, status, streams, task
from support.tasks import COMPLETED, WORKING

# How many answers clients/ask.py gets with each.
CLIENTS = {"adk": 2, "strands": 1, "crewai": 1, "litellm": 2, "maf": 2}
SNIPPETS = Path(__file__).parents[2] / "admin-ui/src/pages/agents/integrate/frameworks"
PIECES = ["Hel", "lo ", "wörld.\n", "\nBye", "!"]
ANSWER = "".join(PIECES)
# Text that comes faster than it is committed is merged, and a client would have no chunks to get wrong.
BETWEEN_PIECES_SECONDS = 0.2


def slowly(pieces):
    def script(call):
        for piece in pieces:
            call.say(piece)
            time.sleep(BETWEEN_PIECES_SECONDS)
        call.finish()

    return running_model(script)


def model_agent(org, model, **runtime):
    provider = org.add_provider("openai", model.base_url)
    return org.expose("Greeter", {"kind": "llm", "provider": provider, "model": "scripted", **runtime})


@pytest.fixture
def greeter(org):
    with slowly(PIECES) as model:
        yield model_agent(org, model)


def ask(client, agent):
    with tempfile.NamedTemporaryFile() as file:
        run_script(client, "clients/ask.py", client, agent.endpoint_url, agent.key, file.name)
        return json.load(file)


def run_snippet(client, agent, directory, **variables):
    script = directory / "snippet.py"
    script.write_text((SNIPPETS / f"{client}.py").read_text().replace("AGENT_ENDPOINT", agent.endpoint_url))
    return run_script(client, script, PORTICO_KEY=agent.key, **variables)


@pytest.mark.parametrize("client", CLIENTS)
def test_an_answer_in_chunks(client, greeter):
    assert ask(client, greeter) == [ANSWER] * CLIENTS[client]


@pytest.mark.parametrize("client", CLIENTS)
def test_a_remote_agents_progress_note_is_not_part_of_the_answer(client, org):
    chunks = [chunk(piece, append=index > 0) for index, piece in enumerate(PIECES)]
    with running_backend() as backend:
        backend.on[SEND] = streams({"task": task()}, status(WORKING, "Looking it up"), *chunks, status(COMPLETED))
        assert ask(client, org.expose("Fronted", backend.runtime())) == [ANSWER] * CLIENTS[client]


@pytest.mark.parametrize("client", ["strands", "crewai", "litellm"])
def test_an_answer_that_is_replaced(client, org):
    with slowly(['{"total"', ": 3}"]) as model:
        agent = model_agent(org, model, output_schema={"type": "object"})
        assert ask(client, agent) == ['{"total":3}'] * CLIENTS[client]


@pytest.mark.parametrize("client", ["adk", "strands", "litellm", "maf"])
def test_the_consoles_snippet(client, greeter, tmp_path):
    assert run_snippet(client, greeter, tmp_path).strip() == ANSWER


def test_the_consoles_snippet_for_crewai(greeter, tmp_path):
    def delegate(call):
        decision = json.dumps({"a2a_ids": [greeter.card_url], "message": "What can you do?", "is_a2a": True})
        call.reply_unstreamed(decision)

    with running_model(delegate) as model:
        printed = run_snippet("crewai", greeter, tmp_path, OPENAI_API_KEY="none", OPENAI_BASE_URL=model.base_url)
    assert ANSWER in printed
