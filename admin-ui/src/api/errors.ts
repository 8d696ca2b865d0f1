import { capitalize } from '../lib/text';
import type { Schema } from './types';
import { fieldInWords, withLabels } from './words';

const CHANGED_MEANWHILE = 'Not saved: someone else has just changed this. Look at it as it is now, and start again.';

/** A refusal by the server, or a value that the console cannot send. */
export class Refusal extends Error {
  /** As the server sent it. */
  sent?: Schema['Problem'];

  constructor(
    message: string,
    readonly field?: string | null,
    readonly status = 0,
    /** The message without the name of its field, to show beside that field. */
    readonly problem = message,
  ) {
    super(message);
  }

  static of({ detail, field, status }: Schema['Problem']) {
    if (status === 412) return new Refusal(CHANGED_MEANWHILE, null, status);
    // A 502 quotes another server, whose words stay as they are.
    const words = status < 500 ? withLabels(detail) : detail;
    if (!field || !words.startsWith(`${field}: `)) return new Refusal(words, field, status);
    const problem = words.slice(`${field}: `.length);
    return new Refusal(`${capitalize(fieldInWords(field))}: ${problem}`, field, status, problem);
  }

  /** A proxy in front of Portico can answer with something other than a problem document. */
  static fromBody(status: number, body: string) {
    try {
      const problem = JSON.parse(body) as Schema['Problem'];
      if (typeof problem.detail === 'string') return Object.assign(Refusal.of(problem), { sent: problem });
    } catch {
      // Described by its status, below.
    }
    return new Refusal(`The server answered with status ${status}.`, null, status);
  }
}

export const unreachable = () => new Refusal('Portico cannot be reached. Check your connection and try again.');

export const hasStatus = (error: unknown, status: number) => error instanceof Refusal && error.status === status;

export const needsSso = (error: unknown) => error instanceof Refusal && error.sent?.code === 'sso_required';

export const isMissing = (error: unknown) => hasStatus(error, 404);

/** Whether the page offered something that the user's role no longer allows, or that has changed or gone. */
export const isOutdated = (error: unknown) => [403, 404, 412].some((status) => hasStatus(error, status));
