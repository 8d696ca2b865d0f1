import type { Schema } from '../../../api/types';
import { asParts, stepOf, type Part, type Step } from '../../../messages/parts';
import { STATES } from '../../activity/states';

/** The answer's text, a tool call, or anything else that the agent sent, in the order that they came. */
export type Block = { text: string } | { step: Step } | { part: Part };

export type Outcome = Pick<Schema['ChatReply'], 'task_id' | 'state'> & Partial<Schema['ChatReply']>;

/** One message and its answer. A turn that carries on after an owner's decision adds to the exchange that waited. */
export interface Exchange {
  key: number;
  said: string;
  blocks: Block[];
  /** The blocks from before its latest turn, which a replay of that turn starts from. */
  earlierBlocks: Block[];
  outcome: Outcome;
  /** Absent once nothing more is expected. */
  stream?: 'open' | 'lost';
  /** Its task ended while it was paused. */
  abandoned?: boolean;
  /** Why its answer could not be followed to the end. */
  error?: string;
  erased?: boolean;
  /** How many events have come. */
  heard: number;
}

let lastKey = 0;

export function newExchange(said: string, outcome: Outcome, earlierBlocks: Block[] = []): Exchange {
  return { key: ++lastKey, said, outcome, blocks: earlierBlocks, earlierBlocks, heard: 0 };
}

export const isRunning = ({ outcome }: Exchange) => STATES[outcome.state] === 'running';

/** The exchanges whose task still waits for somebody. */
export function pausedIn(exchanges: Exchange[]) {
  const latestOfTask = new Map(exchanges.map((exchange) => [exchange.outcome.task_id, exchange]));
  return [...latestOfTask.values()].filter(
    ({ outcome, stream, erased }) => STATES[outcome.state] === 'paused' && !stream && !erased,
  );
}

function withText(blocks: Block[], delta: string, append: boolean): Block[] {
  const kept = append ? blocks : blocks.filter((block) => !('text' in block));
  const last = kept.at(-1);
  if (last && 'text' in last) return kept.with(-1, { text: last.text + delta });
  return delta ? [...kept, { text: delta }] : kept;
}

export function withPart(blocks: Block[], part: Part): Block[] {
  const step = stepOf(part);
  if (!step) return [...blocks, { part }];
  const index = blocks.findLastIndex(
    (block) => 'step' in block && block.step.id === step.id && block.step.response === undefined,
  );
  const call = blocks[index];
  return call && 'step' in call && step.response !== undefined
    ? blocks.with(index, { step: { ...call.step, ...step } })
    : [...blocks, { step }];
}

function withState({ blocks }: Exchange, outcome: Schema['ChatReply']) {
  // An answer can come whole, with no stream of text before it.
  const whole = outcome.state === 'completed' && !blocks.some((block) => 'text' in block);
  return { outcome, blocks: whole ? withText(blocks, outcome.text, true) : blocks };
}

/** The stream's errors are thrown, so they are not among its events. */
export type ChatEvent = Exclude<Schema['ChatEvent'], { type: 'error' }>;

export function withEvent(before: Exchange, event: ChatEvent): Exchange {
  const exchange = { ...before, heard: before.heard + 1 };
  switch (event.type) {
    case 'state':
      return { ...exchange, ...withState(exchange, event) };
    case 'text':
      return { ...exchange, blocks: withText(exchange.blocks, event.delta, event.append) };
    case 'step':
      return { ...exchange, blocks: asParts(event.parts).reduce(withPart, exchange.blocks) };
  }
}
