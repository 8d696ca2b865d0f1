import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from 'node:http';
import { MARKUP } from './shop';

export const VENDOR_KEY = 'sk-right-0123456789';
export const CUT_OFF_TEXT = 'The first of ten reasons is';

interface Asked {
  model?: string;
  temperature?: number;
  reasoning_effort?: string;
}

/** Each API's events for one answer, which is whole or else was stopped by the cap. */
const STREAMS: Record<string, (text: string, whole: boolean) => object[]> = {
  '/vendor/v1/chat/completions': (content, whole) => [
    { choices: [{ index: 0, delta: { content }, finish_reason: whole ? 'stop' : 'length' }] },
  ],
  '/vendor/v1/responses': (delta) => [
    { type: 'response.output_text.delta', output_index: 0, delta },
    { type: 'response.completed', response: { status: 'completed', output: [] } },
  ],
  '/vendor/v1/messages': (text, whole) => [
    { type: 'message_start', message: { usage: { input_tokens: 12 } } },
    { type: 'content_block_start', index: 0, content_block: { type: 'text', text: '' } },
    { type: 'content_block_delta', index: 0, delta: { type: 'text_delta', text } },
    { type: 'content_block_stop', index: 0 },
    { type: 'message_delta', delta: { stop_reason: whole ? 'end_turn' : 'max_tokens' } },
    { type: 'message_stop' },
  ],
};

/**
 * A provider of either kind, which checks its key and its models' names. `wordy` is always cut off, `cold` refuses a
 * temperature, and `unlisted` answers though it is not in the list.
 */
export class Vendor {
  /** The requests for an answer, oldest first. */
  readonly requests: { url: string; headers: IncomingHttpHeaders; body: Asked }[] = [];
  listsModels = true;
  private readonly listed = ['cold', 'large', 'small', 'wordy'];
  private held?: Promise<void>;

  /** Keeps answers back until the function that it gives is called. */
  hold() {
    let release: () => void;
    this.held = new Promise((resolve) => (release = resolve));
    return () => release();
  }

  async respond({ url = '', headers }: IncomingMessage, body: Asked = {}, response: ServerResponse) {
    const reply = (status: number, json: object) =>
      void response.writeHead(status, { 'Content-Type': 'application/json' }).end(JSON.stringify(json));
    const refuse = (status: number, message: string) => reply(status, { error: { message } });
    const [path = ''] = url.split('?');
    const stream = STREAMS[path];
    if (stream) {
      this.requests.push({ url, headers, body });
      await this.held;
    }

    const key = 'anthropic-version' in headers ? headers['x-api-key'] : headers.authorization?.replace('Bearer ', '');
    if (key !== VENDOR_KEY) return refuse(401, `Incorrect API key provided: ${String(key)}. ${MARKUP}`);
    if (path === '/vendor/v1/models' && this.listsModels)
      return reply(200, { data: this.listed.map((id) => ({ id })) });
    if (!stream) return refuse(404, 'No such route.');
    const { model = '', temperature } = body;
    if (![...this.listed, 'unlisted'].includes(model)) return refuse(404, `The model ${model} does not exist.`);
    if (model === 'cold' && temperature !== undefined) return refuse(400, 'Unsupported parameter: temperature.');

    response.writeHead(200, { 'Content-Type': 'text/event-stream' });
    const events = model === 'wordy' ? stream(CUT_OFF_TEXT, false) : stream('OK', true);
    response.end(events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join(''));
  }
}
