# pip install --pre agent-framework-a2a
import asyncio
import os

import httpx
from agent_framework_a2a import A2AAgent

URL = "AGENT_ENDPOINT"


async def main() -> None:
    # Portico suits its stream to the client that User-Agent names.
    headers = {"Authorization": f"Bearer {os.environ['PORTICO_KEY']}", "User-Agent": "agent-framework-python"}
    async with httpx.AsyncClient(headers=headers, timeout=300) as http:
        async for update in A2AAgent(url=URL, http_client=http).run("What can you do?", stream=True):
            print(update.text, end="", flush=True)


asyncio.run(main())
