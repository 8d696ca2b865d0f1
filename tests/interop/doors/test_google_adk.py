"""Google's Agent Development Kit uses a Portico agent as a sub-agent, through its `RemoteA2aAgent`."""

import asyncio
import queue
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from a2a.client import ClientConfig, ClientFactory
from google.adk.agents import LlmAgent
from google.adk.agents.remote_a2a_agent import RemoteA2aAgent
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import InMemoryRunner
from google.genai import types

from harness.processes import PATIENCE_SECONDS

pytestmark = pytest.mark.filterwarnings(r"ignore:\[EXPERIMENTAL\]")


class Delegating(BaseLlm):
    """The parent's model, which hands every question over."""

    async def generate_content_async(self, llm_request, stream=False):
        transfer = types.Part.from_function_call(name="transfer_to_agent", args={"agent_name": "analyst"})
        yield LlmResponse(content=types.ModelContent(transfer))


async def converse(agent, questions, shown, streaming):
    """Put each text in `shown`, with whether ADK takes it for a partial one, and None at the end of each turn."""
    headers = {"Authorization": f"Bearer {agent.key}"}
    async with httpx.AsyncClient(headers=headers, timeout=PATIENCE_SECONDS, trust_env=False) as http:
        blocking = ClientFactory(ClientConfig(httpx_client=http, streaming=False))
        # Left to itself, it streams.
        options = {"httpx_client": http} if streaming else {"a2a_client_factory": blocking}
        analyst = RemoteA2aAgent("analyst", agent.card_url, description="Knows the figures.", **options)
        runner = InMemoryRunner(LlmAgent(name="desk", model=Delegating(model="scripted"), sub_agents=[analyst]))
        session = await runner.session_service.create_session(app_name=runner.app_name, user_id="user")
        for question in map(types.UserContent, questions):
            async for event in runner.run_async(user_id="user", session_id=session.id, new_message=question):
                assert not event.error_message
                for part in event.content.parts if event.content else []:
                    if part.text and not part.thought:
                        shown.put((part.text, bool(event.partial)))
            shown.put(None)


@pytest.mark.parametrize("streaming", [False, True], ids=["blocking", "streaming"])
def test_the_sub_agents_answer_is_kept_once_and_the_conversation_continues(streaming, llm_agent, model, org):
    shown = queue.Queue()

    def kept_of_turn():
        """ADK shows partial texts as they come, and its session keeps only the others."""
        return [text for text, partial in iter(lambda: shown.get(timeout=PATIENCE_SECONDS), None) if not partial]

    with ThreadPoolExecutor() as threads:
        talk = threads.submit(asyncio.run, converse(llm_agent, ["How was Q3?", "And Q4?"], shown, streaming))
        first = model.next_call()
        first.say("Revenue ")
        so_far = [shown.get(timeout=PATIENCE_SECONDS)] if streaming else []
        assert so_far == ([("Revenue ", True)] if streaming else [])
        first.reply("rose.")
        assert kept_of_turn() == ["Revenue rose."]

        second = model.next_call()
        second.reply("It fell.")
        assert kept_of_turn() == ["It fell."]
        talk.result(PATIENCE_SECONDS)

    *_, asked, answered, asked_next = second.body["messages"]
    assert "How was Q3?" in str(asked["content"])
    assert answered == {"role": "assistant", "content": "Revenue rose."}
    assert "And Q4?" in str(asked_next["content"])
    assert [usage["runs"] for usage in org.usage()] == [2]
