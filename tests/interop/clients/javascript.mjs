// The official JavaScript SDK's client, behind the protocol of bridge.py.
import { createInterface } from 'node:readline';
import * as a2a from '@a2a-js/sdk';
import {
  ClientFactory,
  DefaultAgentCardResolver,
  JsonRpcTransportFactory,
  RestTransportFactory,
} from '@a2a-js/sdk/client';

const TRANSPORTS = {
  JSONRPC: () => new JsonRpcTransportFactory(),
  'HTTP+JSON': () => new RestTransportFactory(),
  GRPC: async () => new (await import('@a2a-js/sdk/client/grpc')).GrpcTransportFactory(),
};

// Set by the latest `connect`.
let cardUrl, client, options;

const write = (line) => console.log(JSON.stringify(line));
// The SDK logs a failed signature at this level, and standard output is the protocol's.
console.debug = console.error;

const unary = (method, Request, Response) => async (params) => {
  write({ result: Response.toJSON(await client[method](Request.fromJSON(params), options)) });
};

const streaming = (method, Request) => async (params) => {
  for await (const event of client[method](Request.fromJSON(params), options)) {
    write({ result: a2a.StreamResponse.toJSON(event) });
  }
};

const verifier = (jwks) => a2a.verifyAgentCardSignature(async (kid) => jwks.keys.find((key) => key.kid === kid));

const verifiedCard = async ({ jwks, extended }) => {
  // Given a card that it has parsed, the SDK's verifier loses `securitySchemes` and so rejects a good signature.
  if (extended) return client.getAgentCard(options, (card) => verifier(jwks)(a2a.AgentCard.toJSON(card)));
  const card = await new DefaultAgentCardResolver().resolve(cardUrl, '');
  await verifier(jwks)(card);
  return card;
};

const connect = async ({ card_url, key, extension, binding }) => {
  cardUrl = card_url;
  client = await new ClientFactory({ transports: [await TRANSPORTS[binding]()] }).createFromUrl(cardUrl, '');
  options = { serviceParameters: { Authorization: `Bearer ${key}` } };
  if (extension) options.serviceParameters[a2a.HTTP_EXTENSION_HEADER] = extension;
  write({ result: null });
};

const PushConfig = a2a.TaskPushNotificationConfig;

const operations = {
  connect,
  send: unary('sendMessage', a2a.SendMessageRequest, a2a.Task),
  stream: streaming('sendMessageStream', a2a.SendMessageRequest),
  subscribe: streaming('resubscribeTask', a2a.SubscribeToTaskRequest),
  get: unary('getTask', a2a.GetTaskRequest, a2a.Task),
  cancel: unary('cancelTask', a2a.CancelTaskRequest, a2a.Task),
  list: unary('listTasks', a2a.ListTasksRequest, a2a.ListTasksResponse),
  extended_card: async () => write({ result: a2a.AgentCard.toJSON(await client.getAgentCard(options)) }),
  create_push: unary('createTaskPushNotificationConfig', PushConfig, PushConfig),
  get_push: unary('getTaskPushNotificationConfig', a2a.GetTaskPushNotificationConfigRequest, PushConfig),
  list_push: unary(
    'listTaskPushNotificationConfig',
    a2a.ListTaskPushNotificationConfigsRequest,
    a2a.ListTaskPushNotificationConfigsResponse,
  ),
  delete_push: unary('deleteTaskPushNotificationConfig', a2a.DeleteTaskPushNotificationConfigRequest, {
    toJSON: () => null,
  }),
  read_push: ({ body }) => write({ result: a2a.StreamResponse.toJSON(a2a.StreamResponse.fromJSON(JSON.parse(body))) }),
  verified_card: async (params) => write({ result: a2a.AgentCard.toJSON(await verifiedCard(params)) }),
  verify: async ({ card, jwks }) => {
    await verifier(jwks)(card);
    write({ result: card });
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const { operation, params } = JSON.parse(line);
  try {
    await operations[operation](params);
    write({ end: true });
  } catch (error) {
    console.error(error);
    write({ error: { name: error.name, message: `${error.message} (${error.envelopeCode})` } });
  }
}
