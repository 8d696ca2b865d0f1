// Turns a task's record into the exchanges that its chat showed live.

import type { Schema } from '../../../api/types';
import { asParts, textOf, type Part } from '../../../messages/parts';
import { STATES } from '../../activity/states';
import { newExchange, withPart, type Block, type Exchange } from './exchange';

type Moment = Schema['Moment'];
type Turn = Schema['Turn'];

const wordsOf = (moment?: Moment) => textOf(asParts(moment?.parts ?? []));

/** Each turn starts with the member's message. */
function byTurn(timeline: Moment[]) {
  const turns: Moment[][] = [];
  for (const moment of timeline) {
    if (moment.role === 'user') turns.push([]);
    turns.at(-1)?.push(moment);
  }
  return turns;
}

/** A stored reply ends with the question or the reason for ending, which must not read as more of the answer. */
function answerOf({ reply }: Turn, closing?: Moment): Part[] {
  const parts = asParts(reply);
  if (!closing?.parts.length || closing.state === 'completed') return parts;
  const tail = parts.slice(-closing.parts.length);
  return textOf(tail) === wordsOf(closing) ? parts.slice(0, -tail.length) : parts;
}

const blockOf = (part: Part): Block => (part.text === undefined ? { part } : { text: part.text });

function exchangeOf(task_id: string, [opening, ...moments]: Moment[], turn: Turn, earlierBlocks: Block[]): Exchange {
  const stops = moments.filter(({ state }) => STATES[state] !== 'running');
  const closing = stops[0];
  const last = stops.at(-1);
  const state = last?.state ?? turn.state;
  const abandoned = closing !== undefined && STATES[closing.state] === 'paused' && STATES[state] === 'ended';

  const progress = moments.filter(({ state }) => state === 'working').flatMap(({ parts }) => asParts(parts));
  // A turn that carries on repeats the answer so far.
  const earlierSteps = earlierBlocks.filter((block) => !('text' in block));
  const blocks = [...progress.reduce(withPart, earlierSteps), ...answerOf(turn, closing).map(blockOf)];
  if (abandoned && !closing.waits_for_owner) blocks.push({ part: { text: wordsOf(closing) } });

  const outcome = { task_id, state, message: wordsOf(last) || null, waits_for_owner: last?.waits_for_owner ?? false };
  return { ...newExchange(wordsOf(opening), outcome), blocks, abandoned };
}

/** `task` must have been read after `turns`, which are those of its turns that had ended. */
export function exchangesOf(task: Schema['TaskDetail'], turns: Turn[]): Exchange[] {
  const task_id = task.id;
  if (task.erased) return [{ ...newExchange('', { task_id, state: task.state }), erased: true }];

  const exchanges: Exchange[] = [];
  for (const [index, moments] of byTurn(task.timeline).entries()) {
    const waited = exchanges.at(-1)?.outcome.waits_for_owner ? exchanges.pop() : undefined;
    const turn = turns[index];
    if (!turn) {
      const running = newExchange(wordsOf(moments[0]), { task_id, state: 'working' }, waited?.blocks);
      return [...exchanges, { ...running, stream: 'open' }];
    }
    exchanges.push(exchangeOf(task_id, moments, turn, waited?.blocks ?? []));
  }

  const last = exchanges.at(-1);
  if (last) {
    const reports = task.artifacts.filter(({ artifactId }) => artifactId !== 'response');
    const { request, waits_for_owner, documents } = task;
    last.outcome = { ...last.outcome, request, waits_for_owner, documents, reports };
  }
  return exchanges;
}
