"""Real frameworks' A2A servers, each run from its own environment. Usage: servers.py NAME PORT MODEL_URL [OPTION...]

Each has the tool `weather`. Where it can pause, `ask_customer` asks a question and `pay` needs a confirmation.
"""

import json
import os
import sys
from pathlib import Path

HOST = "127.0.0.1"
FORECAST = "FORECAST-7731: sunny"


def weather(town: str) -> str:
    """Gives a town's weather."""
    return FORECAST


def pay(cents: int) -> str:
    """Pays a bill."""
    return f"PAID {cents}"


def run(app, port):
    import uvicorn

    uvicorn.run(app, host=HOST, port=port, log_level="warning")


def strands(port, model, *options):
    from strands import Agent, ToolContext, tool
    from strands.models.openai import OpenAIModel
    from strands.multiagent.a2a import A2AServer
    from strands.vended_interventions.hitl import HumanInTheLoop

    @tool(context=True)
    def ask_customer(question: str, tool_context: ToolContext) -> str:
        """Puts a question to the customer."""
        return tool_context.interrupt("town", reason=question)

    def agent(_):
        llm = OpenAIModel(client_args={"api_key": "x", "base_url": model}, model_id="small")
        tools = [tool(weather), ask_customer, tool(pay)]
        gate = HumanInTheLoop(allowed_tools=["weather", "ask_customer"])
        return Agent(
            llm, tools=tools, interventions=[gate], name="greeter", description="Greets.", callback_handler=None
        )

    server = A2AServer(agent_factory=agent, host=HOST, port=port, enable_a2a_compliant_streaming="chunks" in options)
    run(server.to_starlette_app(), port)


def maf(port, model, *options):
    from a2a.server.request_handlers import DefaultRequestHandler
    from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
    from a2a.server.tasks import InMemoryTaskStore
    from a2a.types import AgentCapabilities, AgentCard, AgentInterface
    from agent_framework.openai import OpenAIChatCompletionClient
    from agent_framework_a2a import A2AExecutor
    from starlette.applications import Starlette

    # As its documentation writes it, with no version.
    interface = AgentInterface(url=f"http://{HOST}:{port}/", protocol_binding="JSONRPC")
    streaming = AgentCapabilities(streaming=True)
    card = AgentCard(
        name="greeter", description="Greets.", version="1", capabilities=streaming, supported_interfaces=[interface]
    )
    agent = OpenAIChatCompletionClient(model="small", base_url=model, api_key="x").as_agent(
        name="greeter", tools=[weather]
    )
    executor = A2AExecutor(agent, stream="chunks" in options)
    handler = DefaultRequestHandler(agent_executor=executor, task_store=InMemoryTaskStore(), agent_card=card)
    run(Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")]), port)


def fasta2a(port, model):
    from fasta2a.pydantic_ai import agent_to_a2a
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    llm = OpenAIChatModel("small", provider=OpenAIProvider(base_url=model, api_key="x"))
    run(agent_to_a2a(Agent(llm, tools=[weather]), name="greeter", url=f"http://{HOST}:{port}"), port)


def agno(port, model):
    from agno.agent import Agent
    from agno.db.in_memory import InMemoryDb
    from agno.models.openai.like import OpenAILike
    from agno.os import AgentOS
    from agno.tools import tool

    llm = OpenAILike(id="small", api_key="x", base_url=model)
    tools = [weather, tool(requires_confirmation=True)(pay)]
    agent = Agent(id="greeter", model=llm, tools=tools, db=InMemoryDb(), add_history_to_context=True, telemetry=False)
    run(AgentOS(agents=[agent], a2a_interface=True, telemetry=False).get_app(), port)


def completion(model, messages):
    """A whole chat completion, for the frameworks whose own model client is not installed."""
    import httpx

    body = {"model": "small", "messages": messages}
    return httpx.post(f"{model}/chat/completions", json=body, trust_env=False).json()["choices"][0]["message"]


def adk(port, model):
    from google.adk.a2a.utils.agent_to_a2a import to_a2a
    from google.adk.agents import LlmAgent
    from google.adk.models import BaseLlm, LlmResponse
    from google.adk.tools import FunctionTool, LongRunningFunctionTool
    from google.genai.types import Content, GenerateContentResponseUsageMetadata, Part

    def ask_customer(question: str):
        """Puts a question to the customer."""

    def as_message(role, part):
        if part.function_response:
            return {"role": "tool", "content": " ".join(map(str, part.function_response.response.values()))}
        return {"role": role.replace("model", "assistant"), "content": part.text}

    class Relayed(BaseLlm):
        async def generate_content_async(self, llm_request, stream=False):
            said = completion(model, [as_message(one.role, part) for one in llm_request.contents for part in one.parts])
            parts = [
                Part(text=said["reasoning_content"], thought=True),
                *([Part(text=said["content"])] if said["content"] else []),
            ]
            for call in (each["function"] for each in said.get("tool_calls") or []):
                parts.append(Part.from_function_call(name=call["name"], args=json.loads(call["arguments"])))
            usage = GenerateContentResponseUsageMetadata(
                prompt_token_count=10, candidates_token_count=5, total_token_count=15
            )
            yield LlmResponse(content=Content(role="model", parts=parts), usage_metadata=usage)

    tools = [weather, LongRunningFunctionTool(ask_customer), FunctionTool(pay, require_confirmation=True)]
    agent = LlmAgent(name="greeter", description="Greets.", model=Relayed(model="small"), tools=tools)
    run(to_a2a(agent, host=HOST, port=port), port)


def langgraph(port, model):
    from langgraph_api.cli import run_server

    os.environ["MODEL_URL"] = model
    sys.path.append(str(Path(__file__).parent))
    graphs = {"greeter": f"{Path(__file__).with_name('graph.py')}:graph"}
    run_server(host=HOST, port=port, graphs=graphs, open_browser=False, disable_persistence=True, allow_blocking=True)


if __name__ == "__main__":
    name, port, *rest = sys.argv[1:]
    globals()[name](int(port), *rest)
