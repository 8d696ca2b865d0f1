"""The 0.3 release of the official Python SDK's client, behind the protocol of bridge.py."""

import asyncio

from a2a import types
from a2a.client import AuthInterceptor, ClientConfig, ClientFactory
from a2a.client.errors import A2AClientJSONRPCError

import bridge
from shapes_0_3 import read_event, read_push_config, read_task, write_message, write_push_config

ERRORS = {error().code: error.__name__ for error in (types.TaskNotFoundError, types.TaskNotCancelableError)}


class Operations:
    def __init__(self, http, card, connection):
        def client(streaming):
            config = ClientConfig(httpx_client=http, streaming=streaming)
            return ClientFactory(config).create(card, interceptors=[AuthInterceptor(bridge.Key(connection.key))])

        self.unary, self.streaming = client(False), client(True)
        self.http = http
        self.url = card.url
        self.key = connection.key

    async def send(self, params):
        given = params["configuration"]
        push = given.get("taskPushNotificationConfig")
        configuration = types.MessageSendConfiguration(
            blocking=not given["returnImmediately"], push_notification_config=push and write_push_config(push)
        )
        async for task, _ in self.unary.send_message(write_message(params["message"]), configuration=configuration):
            yield read_task(task)

    async def stream(self, params):
        async for task, update in self.streaming.send_message(write_message(params["message"])):
            yield read_event(update or task)

    async def subscribe(self, params):
        async for task, update in self.streaming.resubscribe(types.TaskIdParams(**params)):
            yield read_event(update or task)

    async def get(self, params):
        yield read_task(await self.unary.get_task(types.TaskQueryParams(**params)))

    async def cancel(self, params):
        yield read_task(await self.unary.cancel_task(types.TaskIdParams(**params)))

    async def extended_card(self, params):
        yield (await self.unary.get_card()).model_dump(mode="json", exclude_none=True)

    async def create_push(self, params):
        config = write_push_config(params)
        request = types.TaskPushNotificationConfig(task_id=params["taskId"], push_notification_config=config)
        yield read_push_config(await self.unary.set_task_callback(request))

    async def get_push(self, params):
        request = types.GetTaskPushNotificationConfigParams(**push_config_ids(params))
        yield read_push_config(await self.unary.get_task_callback(request))

    async def list_push(self, params):
        request = types.ListTaskPushNotificationConfigRequest(id=1, params={"id": params["taskId"]})
        configs = await self._post(request, types.ListTaskPushNotificationConfigSuccessResponse)
        yield {"configs": list(map(read_push_config, configs))}

    async def delete_push(self, params):
        request = types.DeleteTaskPushNotificationConfigRequest(id=1, params=push_config_ids(params))
        yield await self._post(request, types.DeleteTaskPushNotificationConfigSuccessResponse)

    async def read_push(self, params):
        yield read_event(types.Task.model_validate_json(params["body"]))

    async def _post(self, request, response_type):
        """For the methods that this release has types for, but no client call."""
        headers = {"Authorization": f"Bearer {self.key}"}
        reply = await self.http.post(self.url, json=request.model_dump(mode="json", exclude_none=True), headers=headers)
        return response_type.model_validate_json(reply.content).result


def push_config_ids(params):
    return {"id": params["taskId"], "push_notification_config_id": params["id"]}


def error_name(error):
    """This release raises one class for every JSON-RPC error, where 1.x has a class for each."""
    code = error.error.code if isinstance(error, A2AClientJSONRPCError) else None
    return ERRORS.get(code, type(error).__name__)


asyncio.run(bridge.serve(Operations, error_name))
