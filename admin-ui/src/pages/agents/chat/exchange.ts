import type { Schema } from '../../../api/types';
import { asParts, stepOf, type Part, type Step } from '../../../messages/parts';

/** The answer's text, a tool call, or anything else that the agent sent, in the order that they came. */
export type Block = { text: string } | { step: Step } | { part: Part };

export type Outcome = Pick<Schema['ChatReply'], 'task_id' | 'state'> & Partial<Schema['ChatReply']>;

/** One message and its answer. */
export interface Exchange {
  said: string;
  blocks: Block[];
  outcome?: Outcome;
  error?: string;
  erased?: boolean;
  /** How many events have come. */
  heard: number;
}

function withText(blocks: Block[], delta: string, append: boolean): Block[] {
  const kept = append ? blocks : blocks.filter((block) => !('text' in block));
  const last = kept.at(-1);
  if (last && 'text' in last) return kept.with(-1, { text: last.text + delta });
  return delta ? [...kept, { text: delta }] : kept;
}

function withPart(blocks: Block[], part: Part): Block[] {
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

export function withEvent(before: Exchange, event: Schema['ChatEvent']): Exchange {
  const exchange = { ...before, heard: before.heard + 1 };
  switch (event.type) {
    case 'state':
      return { ...exchange, ...withState(exchange, event) };
    case 'text':
      return { ...exchange, blocks: withText(exchange.blocks, event.delta, event.append) };
    case 'step':
      return { ...exchange, blocks: asParts(event.parts).reduce(withPart, exchange.blocks) };
    case 'error':
      return { ...exchange, error: event.problem.detail };
  }
}
