"""An agent on the 0.3 release of the official Python SDK. See support/remote_agents.py for what it does."""

import asyncio
import sys
from collections import defaultdict

import uvicorn
from a2a import types
from a2a.server.agent_execution import AgentExecutor
from a2a.server.apps import A2AStarletteApplication
from a2a.server.apps.rest.rest_adapter import RESTAdapter
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.utils import new_task

heard = defaultdict(list)


def parts(text):
    return [types.Part(root=types.TextPart(text=text))]


class Agent(AgentExecutor):
    async def execute(self, context, event_queue):
        if context.current_task is None:
            await event_queue.enqueue_event(new_task(context.message))
        task = TaskUpdater(event_queue, context.task_id, context.context_id)
        text = context.get_user_input()
        reply = ",".join(heard[context.context_id]) if text == "recall" else text
        heard[context.context_id].append(text)
        if text == "ask":
            await task.requires_input(task.new_agent_message(parts("Which quarter?")), final=True)
            return
        await task.start_work()
        await task.add_artifact(parts("Answer: " if context.current_task else "Heard: "), "reply")
        if text == "wait":
            await asyncio.Event().wait()
        await task.add_artifact(parts(reply), "reply", append=True, last_chunk=True)
        await task.complete()

    async def cancel(self, context, event_queue):
        heard[context.context_id].append("cancel")
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


port, options = int(sys.argv[1]), sys.argv[2:]
card = types.AgentCard(
    name="Python 0.3",
    description="Repeats what it hears.",
    version="1.0.0",
    url=f"http://127.0.0.1:{port}/",
    capabilities=types.AgentCapabilities(streaming="unstreamed" not in options),
    preferred_transport="HTTP+JSON" if "rest" in options else "JSONRPC",
    default_input_modes=["text/plain"],
    default_output_modes=["text/plain"],
    skills=[types.AgentSkill(id="echo", name="Echo", description="Repeats text.", tags=["echo"])],
)
handler = DefaultRequestHandler(Agent(), InMemoryTaskStore())
app = A2AStarletteApplication(card, handler).build(rpc_url="/unused" if "rest" in options else "/")
if "rest" in options:
    for (path, method), endpoint in RESTAdapter(card, handler).routes().items():
        app.add_route(path, endpoint, methods=[method])
uvicorn.run(app, host="127.0.0.1", port=port, log_level="warning", timeout_graceful_shutdown=1)
