"""An agent on the official Python SDK that speaks only A2A 1.0. See support/remote_agents.py for what it does."""

import asyncio
import sys
from collections import defaultdict

import uvicorn
from a2a import types
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from starlette.applications import Starlette

heard = defaultdict(list)


class Agent(AgentExecutor):
    async def execute(self, context, event_queue):
        if context.current_task is None:
            status = types.TaskStatus(state=types.TaskState.TASK_STATE_SUBMITTED)
            await event_queue.enqueue_event(
                types.Task(id=context.task_id, context_id=context.context_id, status=status, history=[context.message])
            )
        task = TaskUpdater(event_queue, context.task_id, context.context_id)
        text = context.get_user_input()
        reply = ",".join(heard[context.context_id]) if text == "recall" else text
        heard[context.context_id].append(text)
        if text == "ask":
            await task.requires_input(task.new_agent_message([types.Part(text="Which quarter?")]))
            return
        await task.start_work()
        await task.add_artifact([types.Part(text="Answer: " if context.current_task else "Heard: ")], "reply")
        if text == "wait":
            await asyncio.Event().wait()
        await task.add_artifact([types.Part(text=reply)], "reply", append=True, last_chunk=True)
        await task.complete()

    async def cancel(self, context, event_queue):
        heard[context.context_id].append("cancel")
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


port, options = int(sys.argv[1]), sys.argv[2:]
binding = "HTTP+JSON" if "rest" in options else "JSONRPC"
url = f"http://127.0.0.1:{port}/"
card = types.AgentCard(
    name="Python",
    description="Repeats what it hears.",
    version="1.0.0",
    capabilities=types.AgentCapabilities(streaming="unstreamed" not in options),
    default_input_modes=["text/plain"],
    default_output_modes=["text/plain"],
    skills=[types.AgentSkill(id="echo", name="Echo", description="Repeats text.", tags=["echo"])],
    supported_interfaces=[types.AgentInterface(protocol_binding=binding, protocol_version="1.0", url=url)],
)
handler = DefaultRequestHandler(agent_executor=Agent(), task_store=InMemoryTaskStore(), agent_card=card)
calls = create_rest_routes(handler) if "rest" in options else create_jsonrpc_routes(handler, rpc_url="/")
routes = create_agent_card_routes(agent_card=card) + calls
uvicorn.run(Starlette(routes=routes), host="127.0.0.1", port=port, log_level="warning", timeout_graceful_shutdown=1)
