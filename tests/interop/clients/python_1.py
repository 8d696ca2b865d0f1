"""The official Python SDK's client, behind the protocol of bridge.py."""

import asyncio

import grpc
import jwt
from a2a import types
from a2a.client import AuthInterceptor, ClientConfig, ClientFactory
from a2a.client.card_resolver import parse_agent_card
from a2a.client.client import ClientCallContext
from a2a.client.service_parameters import ServiceParametersFactory, with_a2a_extensions
from a2a.utils.signing import create_signature_verifier
from google.protobuf.json_format import MessageToDict, Parse, ParseDict

import bridge


def verifier(jwks):
    def key_named(kid, jku):
        for key in jwks["keys"]:
            if key["kid"] == kid:
                return jwt.PyJWK(key)
        raise jwt.InvalidKeyError(kid)

    return create_signature_verifier(key_named, ["ES256"])


class Operations:
    def __init__(self, http, card, connection):
        def client(streaming):
            config = ClientConfig(
                httpx_client=http,
                streaming=streaming,
                supported_protocol_bindings=[connection.binding],
                grpc_channel_factory=grpc.aio.insecure_channel,
            )
            return ClientFactory(config).create(card, [AuthInterceptor(bridge.Key(connection.key))])

        self.unary, self.streaming = client(False), client(True)
        self.resolver = connection.card_resolver(http)
        self.extension = connection.extension

    def call_context(self):
        updates = [with_a2a_extensions([self.extension])] if self.extension else []
        return ClientCallContext(service_parameters=ServiceParametersFactory.create(updates))

    async def send(self, params):
        request = ParseDict(params, types.SendMessageRequest())
        async for response in self.unary.send_message(request, context=self.call_context()):
            yield MessageToDict(response.task)

    async def stream(self, params):
        request = ParseDict(params, types.SendMessageRequest())
        async for event in self.streaming.send_message(request, context=self.call_context()):
            yield MessageToDict(event)

    async def subscribe(self, params):
        async for event in self.streaming.subscribe(ParseDict(params, types.SubscribeToTaskRequest())):
            yield MessageToDict(event)

    async def get(self, params):
        yield MessageToDict(await self.unary.get_task(ParseDict(params, types.GetTaskRequest())))

    async def cancel(self, params):
        yield MessageToDict(await self.unary.cancel_task(ParseDict(params, types.CancelTaskRequest())))

    async def list(self, params):
        yield MessageToDict(await self.unary.list_tasks(ParseDict(params, types.ListTasksRequest())))

    async def extended_card(self, params):
        yield MessageToDict(await self.unary.get_extended_agent_card(types.GetExtendedAgentCardRequest()))

    async def create_push(self, params):
        request = ParseDict(params, types.TaskPushNotificationConfig())
        yield MessageToDict(await self.unary.create_task_push_notification_config(request))

    async def get_push(self, params):
        request = ParseDict(params, types.GetTaskPushNotificationConfigRequest())
        yield MessageToDict(await self.unary.get_task_push_notification_config(request))

    async def list_push(self, params):
        request = ParseDict(params, types.ListTaskPushNotificationConfigsRequest())
        yield MessageToDict(await self.unary.list_task_push_notification_configs(request))

    async def delete_push(self, params):
        request = ParseDict(params, types.DeleteTaskPushNotificationConfigRequest())
        yield await self.unary.delete_task_push_notification_config(request)

    async def read_push(self, params):
        yield MessageToDict(Parse(params["body"], types.StreamResponse()))

    async def verified_card(self, params):
        verify = verifier(params["jwks"])
        if params["extended"]:
            request = types.GetExtendedAgentCardRequest()
            yield MessageToDict(await self.unary.get_extended_agent_card(request, signature_verifier=verify))
        else:
            yield MessageToDict(await self.resolver.get_agent_card(signature_verifier=verify))

    async def verify(self, params):
        card = parse_agent_card(params["card"])
        verifier(params["jwks"])(card)
        yield MessageToDict(card)


asyncio.run(bridge.serve(Operations))
