import { api, dataOf } from '../../../api/client';
import { isMissing } from '../../../api/errors';
import { everyPage } from '../../../api/queries';
import type { Schema } from '../../../api/types';
import { asParts, textOf } from '../../../messages/parts';
import { STATES } from '../../activity/states';
import { hasControls } from './Controls';
import type { Exchange } from './exchange';

/** A pause may have ended since its turn did, and only the task says what it asks. */
async function pauseOf(org: string, task: string) {
  try {
    const { state, request, waits_for_owner } = await dataOf(
      api.GET('/api/v1/orgs/{org}/tasks/{task}', { params: { path: { org, task } } }),
    );
    return { task_id: task, state, request, waits_for_owner };
  } catch (error) {
    if (isMissing(error)) return undefined;
    throw error;
  }
}

function exchangeOf({ request, reply, task_id, state, reason, erased }: Schema['Turn']): Exchange {
  const parts = asParts(reply);
  // The reply of a pause that expired is still its question.
  if (reason === 'PAUSE_EXPIRED') parts.push({ text: 'Nobody answered in time. (PAUSE_EXPIRED)' });
  // A failed turn's reply ends with the reason, which must not read as more of the answer.
  const message = state === 'failed' ? parts.at(-1)?.text : undefined;
  return {
    said: textOf(asParts(request)),
    blocks: (message ? parts.slice(0, -1) : parts).map((part) => ({ part })),
    outcome: { task_id, state, message },
    erased,
    heard: 0,
  };
}

/** The ended turns of a conversation. */
export async function loadHistory(org: string, conversation: string) {
  const turns = await everyPage((query) =>
    api.GET('/api/v1/orgs/{org}/conversations/{conversation}/turns', {
      params: { path: { org, conversation }, query },
    }),
  );
  const exchanges = turns.map(exchangeOf);
  const last = exchanges.at(-1);
  if (last?.outcome && STATES[last.outcome.state] === 'paused') {
    last.outcome = await pauseOf(org, last.outcome.task_id);
    // The reply ends with the request in words, which its controls would repeat.
    if (last.outcome && hasControls(last)) {
      last.outcome.message = textOf(asParts(turns.at(-1)?.reply.slice(-1) ?? []));
      last.blocks.pop();
    }
  }
  return exchanges;
}
