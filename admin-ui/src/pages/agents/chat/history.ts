// Reads a chat back from the record.

import { api, dataOf } from '../../../api/client';
import { everyPage } from '../../../api/queries';
import type { Schema } from '../../../api/types';
import { STATES } from '../../activity/states';
import type { Exchange } from './exchange';
import { exchangesOf } from './recorded';

/** Each task is one more request, for its tool calls and reports. */
const TASKS_AT_ONCE = 20;

export interface ChatPath {
  org: string;
  conversation: string;
}

/** A task that has not been read yet, with its ended turns. */
export interface Unread {
  task: string;
  turns: Schema['Turn'][];
}

export interface History {
  exchanges: Exchange[];
  /** The tasks before those exchanges, oldest first. */
  earlier: Unread[];
}

export const loadTask = (org: string, task: string) =>
  dataOf(api.GET('/api/v1/orgs/{org}/tasks/{task}', { params: { path: { org, task } } }));

const loadTurns = (path: ChatPath) =>
  everyPage((query) => api.GET('/api/v1/orgs/{org}/conversations/{conversation}/turns', { params: { path, query } }));

/** Reads the last `count` tasks, and leaves the rest for later. */
export async function readLatest(org: string, tasks: Unread[], count = TASKS_AT_ONCE): Promise<History> {
  const read = tasks.slice(-count).map(async ({ task, turns }) => exchangesOf(await loadTask(org, task), turns));
  return { exchanges: (await Promise.all(read)).flat(), earlier: tasks.slice(0, -count) };
}

export async function loadHistory(path: ChatPath) {
  const { org, conversation } = path;
  // The tasks come first, so that one which ends meanwhile is among the turns.
  const newestFirst = await everyPage((page) =>
    api.GET('/api/v1/orgs/{org}/tasks', { params: { path: { org }, query: { ...page, conversation } } }),
  );
  const turns = await loadTurns(path);

  const running = newestFirst.filter(({ state }) => STATES[state] === 'running').map(({ id }) => id);
  // A task stands where its latest turn does.
  const ids = [...new Set([...running, ...turns.map(({ task_id }) => task_id).reverse()])];
  // However long ago a task paused, it is read, since its controls must be there.
  const oldestOpen = ids.findLastIndex((id) =>
    newestFirst.some((task) => task.id === id && STATES[task.state] !== 'ended'),
  );
  const tasks = ids.map((task) => ({ task, turns: turns.filter(({ task_id }) => task_id === task) }));
  return readLatest(org, tasks.reverse(), Math.max(TASKS_AT_ONCE, oldestOpen + 1));
}

/** One task's exchanges, as they are now. */
export async function loadExchanges(path: ChatPath, task: string) {
  const turns = (await loadTurns(path)).filter(({ task_id }) => task_id === task);
  return exchangesOf(await loadTask(path.org, task), turns);
}
