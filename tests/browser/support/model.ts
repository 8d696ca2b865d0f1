import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from 'node:http';
import { sendJson } from './http';
import { MARKUP } from './shop';

export interface ModelRequest {
  model?: string;
  temperature?: number;
  reasoning_effort?: string;
  tools?: { function?: { name: string } }[];
  messages?: { role: string; content: string | { text?: string }[] | null }[];
}

export const VENDOR_KEY = 'sk-right-0123456789';
export const CUT_OFF_TEXT = 'The first of ten reasons is';
export const GREETING = 'I can check stock and refund orders.';

const QUESTIONS = [
  { question: 'Which size?', choices: ['Small', 'Large'] },
  { question: 'Any extras?', choices: ['Ribbon', 'Card', 'Box'], multiple: true },
  { question: 'Who is it for?' },
];

/** As text, since JavaScript would round these numbers. */
const EXACT = `{"order": 9007199254740993123, "account": 123456789012345678901234567890,
  "rate": 0.1000000000000000000001, "to": "bob\u202e\u200b\u{e0041}é"}`;

/** A word in the user's message, and the tool call that it brings about. */
type Call = [word: RegExp, tool: string, input: object | string];

const CALLS: Call[] = [
  [/exactly/i, 'refund', EXACT],
  [/refund/i, 'refund', { order: '1042', cents: 4900 }],
  [/stock/i, 'stock', { item: 'tea' }],
  [/gift/i, 'ask_user', { questions: QUESTIONS }],
  [/report/i, 'create_report', { title: 'Weekly sales', content: 'Tea is up by 12%.' }],
];

const chunk = (delta: object, finish_reason?: string) => ({ choices: [{ index: 0, delta, finish_reason }] });
const USAGE = { choices: [], usage: { prompt_tokens: 120, completion_tokens: 30 } };
const DETAILED_USAGE = {
  choices: [],
  usage: {
    ...USAGE.usage,
    prompt_tokens_details: { cached_tokens: 100 },
    completion_tokens_details: { reasoning_tokens: 20 },
  },
};

/** Each API's events for a text, which is whole or else was stopped by the cap. */
const STREAMS: Record<string, (text: string, whole: boolean) => object[]> = {
  'chat/completions': (content, whole) => [chunk({ content }, whole ? 'stop' : 'length'), USAGE],
  responses: (delta) => [
    { type: 'response.output_text.delta', output_index: 0, delta },
    { type: 'response.completed', response: { status: 'completed', output: [] } },
  ],
  messages: (text, whole) => [
    { type: 'message_start', message: { usage: { input_tokens: 12 } } },
    { type: 'content_block_start', index: 0, content_block: { type: 'text', text: '' } },
    { type: 'content_block_delta', index: 0, delta: { type: 'text_delta', text } },
    { type: 'content_block_stop', index: 0 },
    { type: 'message_delta', delta: { stop_reason: whole ? 'end_turn' : 'max_tokens' } },
    { type: 'message_stop' },
  ],
};

/**
 * The scripted model, on all three APIs. The last message's words choose the answer, and tool calls and "slowly" need
 * chat completions. `wordy` is always cut off, `cold` refuses a temperature, and `unlisted` is never in the list.
 * `thinker` counts cached and reasoning tokens, and `down` never answers.
 */
export class Model {
  /** The requests for an answer, oldest first. */
  readonly requests: { url: string; headers: IncomingHttpHeaders; body: ModelRequest }[] = [];
  listsModels = true;
  private held?: Promise<void>;
  private release?: () => void;

  /** With a key it is as strict as a vendor, and refuses other keys and the names of models that it lacks. */
  constructor(
    private readonly listed: string[],
    private readonly key?: string,
  ) {}

  /** Keeps answers back until the function that it gives is called. */
  hold() {
    let release: () => void;
    this.held = new Promise((resolve) => (release = resolve));
    return () => release();
  }

  /** Lets the answer to "slowly" go on. Until then it is silent, so no test races a clock. */
  resume() {
    this.release?.();
  }

  async respond({ url = '', headers }: IncomingMessage, body: ModelRequest = {}, response: ServerResponse) {
    const refuse = (status: number, message: string) => sendJson(response, status, { error: { message } });
    const route = /\/v1\/([^?]*)/.exec(url)?.[1] ?? '';
    const stream = STREAMS[route];
    if (stream) {
      this.requests.push({ url, headers, body });
      await this.held;
    }

    const key = 'anthropic-version' in headers ? headers['x-api-key'] : headers.authorization?.replace('Bearer ', '');
    if (this.key && key !== this.key) return refuse(401, `Incorrect API key provided: ${String(key)}. ${MARKUP}`);
    if (route === 'models' && this.listsModels)
      return sendJson(response, 200, { data: this.listed.map((id) => ({ id })) });
    if (!stream) return refuse(404, 'No such route.');
    const { model = '', temperature } = body;
    if (this.key && ![...this.listed, 'unlisted'].includes(model))
      return refuse(404, `The model ${model} does not exist.`);
    if (model === 'cold' && temperature !== undefined) return refuse(400, 'Unsupported parameter: temperature.');
    if (model === 'down') return refuse(503, 'Overloaded.');

    response.writeHead(200, { 'Content-Type': 'text/event-stream' });
    for await (const event of this.answer(body, stream)) {
      const sent = event === USAGE && model === 'thinker' ? DETAILED_USAGE : event;
      response.write(`data: ${JSON.stringify(sent)}\n\n`);
    }
    response.end(route === 'chat/completions' ? 'data: [DONE]\n\n' : undefined);
  }

  private async *answer({ model, messages, tools }: ModelRequest, stream: (typeof STREAMS)[string]) {
    const { role, content } = messages?.at(-1) ?? {};
    const said = typeof content === 'string' ? content : (content ?? []).map(({ text }) => text).join('');
    // A sub-agent's tool is named by its slug, which the server makes.
    const echo = tools?.map((tool) => tool.function?.name).find((name) => name?.startsWith('echo')) ?? '';
    const delegation: Call = [/delegate/i, echo, { message: 'Count the jars' }];
    const call = role === 'user' && [...CALLS, delegation].find(([word]) => word.test(said));
    if (model === 'wordy') {
      yield* stream(CUT_OFF_TEXT, false);
    } else if (call) {
      const [, name, input] = call;
      const invoked = { name, arguments: typeof input === 'string' ? input : JSON.stringify(input) };
      const tool_calls = (said.includes('twice') ? [0, 1] : [0]).map((index) => ({
        index,
        id: `call-${this.requests.length}-${index}`,
        type: 'function',
        function: invoked,
      }));
      yield chunk({ tool_calls }, 'tool_calls');
      yield USAGE;
    } else if (role === 'user' && said.includes('slowly')) {
      const resumed = new Promise<void>((resolve) => (this.release = resolve));
      yield chunk({ content: 'First half, ' });
      await resumed;
      yield* stream('second half.', true);
    } else {
      yield* stream(role === 'tool' ? `Done. ${said}` : GREETING, true);
    }
  }
}
