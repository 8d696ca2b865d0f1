"""Agents built on the official SDKs, for Portico to front. All of them behave alike:

ask      pauses with "Which quarter?", and then says "Answer: " and the reply
wait     says "Heard: ", and works until it is cancelled
recall   says "Heard: " and the context's earlier texts and cancels, with commas between them
other    says "Heard: " and the text, in two chunks
"""

import os
import sys
from contextlib import contextmanager
from pathlib import Path

from harness.processes import free_port, serving

PROGRAMS = Path(__file__).parent.parent / "remote_agents"
REMOTE_AGENTS = {
    "python": [sys.executable, PROGRAMS / "python_1.py"],
    "javascript": ["node", PROGRAMS / "javascript.mjs"],
    "python-0.3": [os.environ["INTEROP_PYTHON_0_3"], PROGRAMS / "python_0_3.py"],
}


@contextmanager
def running_remote_agent(sdk, *options):
    """Yield the agent's URL. The Python ones take the options `rest` and `unstreamed`."""
    port = free_port()
    url = f"http://127.0.0.1:{port}/"
    with serving([*REMOTE_AGENTS[sdk], str(port), *options], f"{url}.well-known/agent-card.json"):
        yield url
