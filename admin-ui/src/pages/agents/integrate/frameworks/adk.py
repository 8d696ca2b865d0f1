# pip install 'google-adk[a2a]'
import asyncio
import os

import httpx
from google.adk.agents.remote_a2a_agent import RemoteA2aAgent
from google.adk.runners import InMemoryRunner

URL = "AGENT_ENDPOINT"


async def main() -> None:
    headers = {"Authorization": f"Bearer {os.environ['PORTICO_KEY']}"}
    async with httpx.AsyncClient(headers=headers, timeout=300) as http:
        # It can also be one of another agent's sub_agents.
        agent = RemoteA2aAgent("portico", f"{URL}/.well-known/agent-card.json", httpx_client=http)
        for event in await InMemoryRunner(agent).run_debug("What can you do?", quiet=True):
            if event.is_final_response() and event.content:
                print("".join(part.text or "" for part in event.content.parts if not part.thought), end="")


asyncio.run(main())
