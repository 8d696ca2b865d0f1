import { EventSourceParserStream } from 'eventsource-parser/stream';
import { api, dataOf, type Call } from '../../../api/client';
import { Refusal } from '../../../api/errors';
import type { Schema } from '../../../api/types';
import { parseJson } from '../../../lib/json';
import type { ChatEvent } from './exchange';

export interface AgentPath {
  org: string;
  slug: string;
}

export type ChatEvents = AsyncGenerator<ChatEvent, void>;

async function* eventsOf(call: Call<Response['body']>): ChatEvents {
  const bytes = await dataOf(call);
  // Safari cannot iterate over a stream.
  const events = bytes?.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream()).getReader();
  for (let next = await events?.read(); next?.value; next = await events?.read()) {
    const event = parseJson(next.value.data) as Schema['ChatEvent'];
    if (event.type === 'error') throw Refusal.of(event.problem);
    yield event;
  }
}

/** Sends one message, and yields the events of its answer. A repeated `requestId` is the same turn. */
export function sendMessage(path: AgentPath, body: Schema['ChatMessage'], requestId: string, signal: AbortSignal) {
  const headers = { Accept: 'text/event-stream', 'X-Request-Id': requestId };
  return eventsOf(
    api.POST('/api/v1/orgs/{org}/agents/{slug}/chat', { params: { path }, body, signal, headers, parseAs: 'stream' }),
  );
}

/** Yields the events of a task's latest turn, from its start. */
export function rejoin(path: AgentPath & { task: string }, signal: AbortSignal) {
  return eventsOf(
    api.GET('/api/v1/orgs/{org}/agents/{slug}/chat/{task}', { params: { path }, signal, parseAs: 'stream' }),
  );
}
