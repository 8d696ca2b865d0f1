"""The conversation that an OpenAI request brings, in the cases that need a server of their own."""

import pytest

from harness.management import Organization
from harness.portico import running_portico
from support.coding_agent import Coder, running_workshop
from support.openai_door import Chat, assistant, user

pytestmark = pytest.mark.waits

MESSAGES = [{"role": "developer", "content": "Speak French."}, user("I am Ada."), assistant("Bonjour."), user("recall")]


@pytest.fixture(scope="module")
def portico():
    """It may reach a stand-in as a model, but not for a file."""
    with running_portico(PORTICO_EGRESS_ALLOW="provider=127.0.0.1/32") as server:
        yield server


@pytest.fixture
def chat(portico, org, model):
    runtime = {"kind": "llm", "provider": org.add_provider("openai", model.base_url), "model": "scripted"}
    return Chat(portico, org.expose("Analyst", runtime, openai=True))


def test_a_link_in_an_earlier_message_must_pass_the_address_policy(chat, model):
    link = {"type": "image_url", "image_url": {"url": f"{model.url}/cat"}}

    assert chat.refusal([user([link]), assistant("A cat."), user("Hi")]) == (400, "address_refused", None)
    assert model.calls == []


def test_it_survives_a_crash_and_a_retry_gets_the_answer_once(portico, chat, model, org):
    with chat.create(MESSAGES, key="k1", stream=True) as chunks:
        lost = model.next_call()
        lost.say("Never mind")
        next(chunk for chunk in chunks if chunk.choices[0].delta.content)
        with portico.server.killed():
            pass

    recovered = model.next_call()
    recovered.reply("Ada.")

    assert recovered.body == lost.body
    assert len(recovered.body["messages"]) == 4
    assert chat.ask(MESSAGES, key="k1").choices[0].message.content == "Ada."
    assert chat.ask(MESSAGES, key="k1", stream=True).choices[0].message.content == "Ada."
    assert len(org.charges()) == 1


def test_a_coding_agent_gets_it_as_a_transcript(http):
    with running_workshop() as workshop:
        coder = Coder(http, Organization.sign_up(workshop.portico.url), openai=True)

        prompt = Chat(workshop.portico, coder.agent).ask(MESSAGES).choices[0].message.content

    assert prompt.split("\n\n") == [
        "The user asks this of you for the whole conversation:\nSpeak French.",
        "The conversation so far:",
        "User: I am Ada.",
        "Assistant: Bonjour.",
        "The user's new message: recall\n",
    ]
