import type { ServerResponse } from 'node:http';

export interface Completion {
  messages: { role: string; content: string | { text?: string }[] | null }[];
}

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
const CALLS: [RegExp, string, object | string][] = [
  [/exactly/i, 'refund', EXACT],
  [/refund/i, 'refund', { order: '1042', cents: 4900 }],
  [/stock/i, 'stock', { item: 'tea' }],
  [/gift/i, 'ask_user', { questions: QUESTIONS }],
  [/report/i, 'create_report', { title: 'Weekly sales', content: 'Tea is up by 12%.' }],
];

/** An OpenAI-compatible model that follows fixed rules. */
export class Model {
  private calls = 0;
  private release?: () => void;

  /** Lets the answer to "slowly" go on. Until then it is silent, so no test races a clock. */
  resume() {
    this.release?.();
  }

  async respond({ messages }: Completion, response: ServerResponse) {
    const { role, content } = messages.at(-1) ?? {};
    const said = typeof content === 'string' ? content : (content ?? []).map(({ text }) => text).join('');
    const call = role === 'user' && CALLS.find(([word]) => word.test(said));
    const write = (chunk: object) => response.write(`data: ${JSON.stringify(chunk)}\n\n`);
    const say = (delta: object, finish_reason?: string) => write({ choices: [{ index: 0, delta, finish_reason }] });

    response.writeHead(200, { 'Content-Type': 'text/event-stream' });
    if (call) {
      const invoked = { name: call[1], arguments: typeof call[2] === 'string' ? call[2] : JSON.stringify(call[2]) };
      say(
        { tool_calls: [{ index: 0, id: `call-${++this.calls}`, type: 'function', function: invoked }] },
        'tool_calls',
      );
    } else if (role === 'user' && said.includes('slowly')) {
      say({ content: 'First half, ' });
      await new Promise<void>((resolve) => (this.release = resolve));
      say({ content: 'second half.' }, 'stop');
    } else {
      say({ content: role === 'tool' ? `Done. ${said}` : GREETING }, 'stop');
    }
    write({ choices: [], usage: { prompt_tokens: 120, completion_tokens: 30 } });
    response.end('data: [DONE]\n\n');
  }
}
