import { humanize } from '../../lib/text';
import { asParts } from '../../messages/parts';

/** Those that a task can end with, as in docs/failure-reasons.md. */
export const REASONS = [
  'ACCESS_REVOKED',
  'ADDRESS_REFUSED',
  'AGENT_PROCESS_ERROR',
  'BUDGET_SPENT',
  'CANCELED_BY_OWNER',
  'EMPTY_ANSWER',
  'INSUFFICIENT_FUNDS',
  'INTERNAL_ERROR',
  'INTERRUPTED',
  'INVALID_OUTPUT',
  'INVALID_PARAMS',
  'NOT_FOUND',
  'OAUTH_FAILED',
  'OUTCOME_UNKNOWN',
  'OUTPUT_LIMIT',
  'OVERLOADED',
  'PARENT_ENDED',
  'PAUSE_EXPIRED',
  'PROVIDER_ERROR',
  'REMOTE_ENDED',
  'REMOTE_ERROR',
  'REMOTE_REFUSED',
  'REMOTE_TIMEOUT',
  'RUN_TIMEOUT',
  'STEP_LIMIT',
  'SUSPENDED',
  'TASK_COST_LIMIT',
  'TASK_TOO_LARGE',
  'TOKEN_UNREADABLE',
  'UNPRICED_MODEL',
  'UNUSABLE_PAUSE',
];

export const reasonInWords = (reason: string) => humanize(reason.toLowerCase());

const REASON_AT_END = new RegExp(` \\((${REASONS.join('|')})\\)$`);

/** Portico ends its message with the reason's name, which is for programs. */
export const withoutReason = (message: string) => message.replace(REASON_AT_END, '');

export const partsWithoutReason = (parts: unknown[]) =>
  asParts(parts).map((part) => (part.text ? { ...part, text: withoutReason(part.text) } : part));
