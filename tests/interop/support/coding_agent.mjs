// A coding agent on the official Agent Client Protocol SDK. A prompt's first word names one of `commands`.
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import { Readable, Writable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import * as acp from '@agentclientprotocol/sdk';

const { agent, client } = acp.methods;
const agentCapabilities = { loadSession: true };
const instance = randomUUID();
const OPTIONS = ['allow_always', 'allow_once', 'reject_always', 'reject_once'];

const attempt = (action) => {
  try {
    return String(action());
  } catch (error) {
    return error.code;
  }
};

const transcript = (sessionId) => `${sessionId}.log`;

const commands = {
  say: (turn, ...words) => turn.say(words.join(' ')),
  async stutter(turn, ...pieces) {
    for (const piece of pieces) await turn.say(piece);
  },
  async plan(turn, path) {
    await turn.say('I will edit it: ');
    await commands.edit(turn, path);
  },
  recall: (turn) => turn.say(fs.readFileSync(transcript(turn.sessionId), 'utf8')),
  describe: (turn) =>
    turn.say(JSON.stringify({ instance, cwd: process.cwd(), uid: process.getuid(), env: process.env })),
  read: (turn, path) => turn.say(attempt(() => fs.readFileSync(path))),
  write: (turn, path, text) => turn.say(attempt(() => fs.writeFileSync(path, text) ?? 'written')),
  refuse: () => ({ stopReason: 'refusal' }),

  async stop(turn, stopReason) {
    await turn.say('So far');
    return { stopReason };
  },

  fail() {
    throw new Error('out of ideas');
  },

  async crash(turn) {
    await turn.say('So far');
    process.stdout.write('', () => process.exit(3));
    await sleep(60_000);
  },

  async await(turn, path) {
    await turn.say('Waiting. ');
    while (!fs.existsSync(path)) await sleep(20);
    await turn.say('Found it.');
  },

  // Ignores `session/cancel`. It and its child carry `name` in their command lines.
  async build(turn, name, how) {
    process.title = name;
    spawn('sleep', ['120'], { argv0: name, stdio: 'ignore', detached: how === 'detached' });
    await turn.say('Building.');
    await sleep(120_000);
  },

  async edit(turn, path) {
    const toolCallId = 'call-1';
    const title = `Write ${path}`;
    await turn.update({ sessionUpdate: 'tool_call', toolCallId, title, kind: 'edit', rawInput: { path } });
    const { outcome } = await turn.client.request(client.session.requestPermission, {
      sessionId: turn.sessionId,
      toolCall: { toolCallId },
      options: OPTIONS.map((kind) => ({ kind, optionId: kind, name: kind })),
    });
    fs.writeFileSync('outcome', outcome.outcome);
    const allowed = outcome.optionId?.startsWith('allow');
    if (allowed) fs.appendFileSync(path, 'edited');
    const content = [{ type: 'content', content: { type: 'text', text: allowed ? 'Saved.' : 'Not allowed.' } }];
    const status = allowed ? 'completed' : 'failed';
    await turn.update({ sessionUpdate: 'tool_call_update', toolCallId, status, content });
    await turn.say(outcome.optionId ?? outcome.outcome);
  },
};

const turnOf = ({ params: { sessionId }, client: peer }) => {
  const update = (update) => peer.notify(client.session.update, { sessionId, update });
  const say = (text) => update({ sessionUpdate: 'agent_message_chunk', content: { type: 'text', text } });
  return { sessionId, client: peer, update, say };
};

acp
  .agent({ name: 'scripted-coder' })
  .onRequest(agent.initialize, () => ({ protocolVersion: acp.PROTOCOL_VERSION, agentCapabilities }))
  .onRequest(agent.session.new, () => ({ sessionId: randomUUID() }))
  .onRequest(agent.session.load, async (context) => {
    await commands.recall(turnOf(context));
    return {};
  })
  .onRequest(agent.session.prompt, async (context) => {
    const text = context.params.prompt.map((block) => block.text).join(' ');
    fs.appendFileSync(transcript(context.params.sessionId), `${text}\n`);
    // A conversation that the caller brought comes before the command.
    const [name, ...words] = text.split("The user's new message: ").at(-1).split(' ');
    return (await commands[name](turnOf(context), ...words)) ?? { stopReason: 'end_turn' };
  })
  .onNotification(agent.session.cancel, () => fs.writeFileSync('cancelled', ''))
  .connect(acp.ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)));
