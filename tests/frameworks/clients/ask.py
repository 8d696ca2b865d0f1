"""Asks an agent through a framework's client, with its default settings. Usage: ask.py CLIENT URL KEY FILE

FILE gets a JSON list: what the framework made of the answer, in each of its ways to call. It is not printed, because
some frameworks print from threads of their own.
"""

import asyncio
import json
import sys
from pathlib import Path


def authorized(key):
    import httpx

    return httpx.AsyncClient(headers={"Authorization": f"Bearer {key}"}, timeout=60)


async def adk(url, key):
    """What the session keeps, which is what ADK's next agent reads. In a loop's second round, no user has spoken."""
    from google.adk.agents import BaseAgent, LoopAgent
    from google.adk.agents.remote_a2a_agent import RemoteA2aAgent
    from google.adk.events import Event
    from google.adk.runners import InMemoryRunner
    from google.genai.types import ModelContent

    class Critic(BaseAgent):
        async def _run_async_impl(self, ctx):
            yield Event(author=self.name, invocation_id=ctx.invocation_id, content=ModelContent("Try again."))

    remote = RemoteA2aAgent("remote", f"{url}/.well-known/agent-card.json", httpx_client=authorized(key))
    runner = InMemoryRunner(LoopAgent(name="loop", sub_agents=[remote, Critic(name="critic")], max_iterations=2))
    ids = {"user_id": "user", "session_id": "session"}
    await runner.run_debug("Hi", quiet=True, **ids)
    session = await runner.session_service.get_session(app_name=runner.app_name, **ids)
    contents = [event.content for event in session.events if event.author == "remote" and event.content]
    return [part.text for content in contents for part in content.parts if part.text is not None and not part.thought]


async def strands(url, key):
    from a2a.client import ClientConfig
    from strands.agent.a2a_agent import A2AAgent

    result = await A2AAgent(url, client_config=ClientConfig(httpx_client=authorized(key))).invoke_async("Hi")
    return [block["text"] for block in result.message["content"]]


async def crewai(url, key):
    from crewai.a2a.auth import BearerTokenAuth
    from crewai.a2a.utils.delegation import aexecute_a2a_delegation

    card_url = f"{url}/.well-known/agent-card.json"
    outcome = await aexecute_a2a_delegation(card_url, BearerTokenAuth(token=key), 60, "Hi", turn_number=1)
    return [outcome.get("result") or outcome.get("error")]


async def litellm(url, key):
    from litellm import acompletion

    call = {"model": "a2a/agent", "api_base": url, "api_key": key, "messages": [{"role": "user", "content": "Hi"}]}
    blocking = (await acompletion(**call)).choices[0].message.content
    chunks = [chunk.choices[0].delta.content or "" async for chunk in await acompletion(**call, stream=True)]
    return [blocking, "".join(chunks)]


async def maf(url, key):
    from agent_framework_a2a import A2AAgent

    agent = A2AAgent(url=url, http_client=authorized(key))
    session = agent.create_session()
    blocking = (await agent.run("Hi", session=session)).text
    return [blocking, "".join([update.text async for update in agent.run("Again", session=session, stream=True)])]


if __name__ == "__main__":
    client, url, key, file = sys.argv[1:]
    Path(file).write_text(json.dumps(asyncio.run(globals()[client](url, key))))
