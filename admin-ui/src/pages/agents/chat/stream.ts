import { EventSourceParserStream } from 'eventsource-parser/stream';
import { api, dataOf } from '../../../api/client';
import type { Schema } from '../../../api/types';
import { parseJson } from '../../../lib/json';

/** Sends one message, and yields the events of its answer. */
export async function* chatEvents(
  path: { org: string; slug: string },
  body: Schema['ChatMessage'],
  signal: AbortSignal,
) {
  const bytes = await dataOf(
    api.POST('/api/v1/orgs/{org}/agents/{slug}/chat', {
      params: { path },
      body,
      signal,
      headers: { Accept: 'text/event-stream' },
      parseAs: 'stream',
    }),
  );
  // Safari cannot iterate over a stream.
  const events = bytes?.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream()).getReader();
  for (let next = await events?.read(); next?.value; next = await events?.read()) {
    yield parseJson(next.value.data) as Schema['ChatEvent'];
  }
}
