"""The graph that LangGraph's server runs."""

import os
import re

from langchain_core.language_models import BaseChatModel
from langchain_core.language_models.chat_models import generate_from_stream
from langchain_core.messages import AIMessageChunk, convert_to_openai_messages
from langchain_core.outputs import ChatGenerationChunk
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import interrupt

from servers import completion, weather


class Relayed(BaseChatModel):
    _llm_type = "relayed"

    def _generate(self, messages, stop=None, run_manager=None):
        return generate_from_stream(self._stream(messages))

    def _stream(self, messages, stop=None, run_manager=None):
        said = completion(os.environ["MODEL_URL"], convert_to_openai_messages(messages))
        for word in re.findall(r"\S+\s*", said["content"] or ""):
            yield ChatGenerationChunk(message=AIMessageChunk(word))
        for call in said.get("tool_calls") or []:
            piece = {
                "id": call["id"],
                "name": call["function"]["name"],
                "args": call["function"]["arguments"],
                "index": 0,
            }
            yield ChatGenerationChunk(message=AIMessageChunk("", tool_call_chunks=[piece]))


def ask_customer(question: str) -> str:
    """Puts a question to the customer."""
    return interrupt(question)


def pay(cents: int) -> str:
    """Pays a bill. It pauses as LangChain's human-in-the-loop middleware does."""
    action = {"name": "pay", "args": {"cents": cents}, "description": "Tool execution requires approval"}
    review = {"action_name": "pay", "allowed_decisions": ["approve", "reject"]}
    (decision,) = interrupt({"action_requests": [action], "review_configs": [review]})["decisions"]
    return f"PAID {cents}" if decision["type"] == "approve" else "rejected"


builder = StateGraph(MessagesState)
builder.add_node("model", lambda state: {"messages": [Relayed().invoke(state["messages"])]})
builder.add_node("tools", ToolNode([weather, ask_customer, pay]))
builder.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
graph = builder.compile()
