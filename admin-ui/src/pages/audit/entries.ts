// What an audit entry is about, and what it changed.

import type { Schema } from '../../api/types';
import { humanize } from '../../lib/text';
import { inWords, isObject, labelOf, lookUp, type Names } from './fields';

export type Entry = Schema['AuditEntry'];

/** A value that was recorded. It has a `from` if the entry says what it replaced. */
export interface Line {
  label: string;
  from?: string;
  to: string;
}

/** For each kind of thing, what to call one whose name is not known. */
const UNNAMED: Record<string, string> = {
  agent: 'An agent',
  approval: 'A request',
  approval_webhook: 'The approval webhook',
  billing: 'The low-balance alert',
  caller: 'A caller',
  channel: 'Trusted issuers',
  conversation: 'A conversation',
  coordination: 'Coordination',
  identity: 'A provisioned user',
  invitation: 'An invitation',
  key: 'An API key',
  member: 'A former member',
  oauth_client: 'An OAuth client',
  org: 'An organization',
  prices: 'Prices',
  signing_key: 'A signing key',
  sso: 'Single sign-on',
  task: 'A task',
  token: 'A service token',
  top_up: 'A top-up',
  user: 'A former user',
  webhook: 'A webhook delivery',
  webhook_secret: 'An agent',
};

/** Only those that their action does not give. */
const TITLES: Record<string, string> = {
  'agent.connected': 'Agent connected by OAuth',
  'agent.disconnected': 'Agent disconnected from OAuth',
  'caller.user_erased': 'End user erased',
  'connector.connected': 'Connector connected by OAuth',
  'connector.disconnected': 'Connector disconnected from OAuth',
  'consent.session_ended': 'OAuth session ended',
  'org.limits_set': 'Organization caps set',
  'org.resumed': 'Suspension lifted',
  'prices.removed': 'Own price list removed',
  'sso.linked': 'Account linked to single sign-on',
  'sso.removed': 'Single sign-on removed',
  'sso.saved': 'Single sign-on saved',
  'token.created': 'Service token created',
  'token.revoked': 'Service token revoked',
  'top_up.not_credited': 'Top-up not credited',
  'top_up.paid': 'Top-up paid',
  'top_up.restored': 'Top-up restored',
  'top_up.reversed': 'Top-up taken back',
  'top_up.started': 'Top-up started',
};

/** The fields that can name the subject, best first. */
const NAMING = ['name', 'email', 'subject', 'tool', 'reference'];

/** For a kind of thing that has no name, the fields that its subject is made of. */
const IN_SUBJECT: Record<string, string[]> = { grant: ['key_id'], consent: ['client', 'user'] };

/** These only group other fields, and add nothing to their labels. */
const GROUPS = ['runtime', 'config', 'models'];

/** The keys of these are names, not fields. */
const BY_NAME = ['labels', 'models', 'prices'];

const detailOf = ({ detail }: Entry) => (isObject(detail) ? detail : {});

export const titleOf = ({ action }: Entry) =>
  lookUp(TITLES, action) ?? humanize(action.replace(/^org\./, 'organization.')).replace('a2a', 'A2A settings');

export function subjectOf(entry: Entry) {
  const { action, target, names } = entry;
  const detail = detailOf(entry);
  const [kind = ''] = action.split('.');
  const recorded = NAMING.map((field) => detail[field]).find((name) => typeof name === 'string');
  const name = lookUp(names, target) ?? (recorded && (lookUp(names, recorded) ?? recorded));
  if (kind === 'grant') return `${lookUp(names, String(detail.key_id)) ?? UNNAMED.key} on ${name ?? 'an agent'}`;
  if (kind === 'consent') {
    const client = lookUp(names, String(detail.client)) ?? UNNAMED.oauth_client;
    return 'user' in detail ? `${client} for ${lookUp(names, String(detail.user)) ?? 'a former member'}` : client;
  }
  return name ?? lookUp(UNNAMED, kind) ?? humanize(kind);
}

/** The task that it is about, if any. */
export function taskOf(entry: Entry) {
  const task = entry.action === 'task.canceled' ? entry.target : detailOf(entry).task_id;
  return typeof task === 'string' ? task : undefined;
}

export function labelOfPath(path: string[]) {
  const labels = path.map((key, index) => (BY_NAME.includes(path[index - 1] ?? '') ? key : labelOf(key)));
  return labels.filter((_, index) => !GROUPS.includes(path[index] ?? '')).join(' · ') || labelOf(path.at(-1) ?? '');
}

/** A line for each innermost value that differs. A list is one value. */
export function differences(path: string[], from: unknown, to: unknown, names: Names): Line[] {
  // A label's name says nothing about how to read its value.
  const field = path.at(-2) === 'labels' ? '' : (path.at(-1) ?? '');
  if (field !== 'output_schema' && (isObject(from) || isObject(to))) {
    const before = isObject(from) ? from : {};
    const after = isObject(to) ? to : {};
    return Object.keys({ ...before, ...after }).flatMap((key) =>
      differences([...path, key], before[key], after[key], names),
    );
  }
  if (JSON.stringify(from ?? null) === JSON.stringify(to ?? null)) return [];
  return [{ label: labelOfPath(path), from: inWords(field, from, names), to: inWords(field, to, names) }];
}

export function linesOf(entry: Entry): Line[] {
  const { action, names } = entry;
  const detail = detailOf(entry);
  if (action === 'member.role_changed') return differences(['role'], detail.from, detail.to, names);
  if (isObject(detail.changes)) {
    // An organization's `max_tasks` is the operator's cap, which has no default.
    const named = (field: string) => (action.startsWith('org.') && field === 'max_tasks' ? 'tasks_cap' : field);
    return Object.entries(detail.changes).flatMap(([field, change]) =>
      isObject(change) ? differences([named(field)], change.from, change.to, names) : [],
    );
  }
  // With no earlier values to compare, it lists what was set, less what the subject says already.
  const subject = subjectOf(entry);
  const isSaidElsewhere = (field: string) =>
    field === 'task_id' || (IN_SUBJECT[action.split('.')[0] ?? ''] ?? []).includes(field);
  const lines = Object.entries(detail)
    .filter(([field]) => !isSaidElsewhere(field))
    .flatMap(([field, value]): Line[] => {
      if (field === 'content_retention') return [{ label: labelOf(field), to: inWords(field, value, names) }];
      return differences([field], undefined, value, names).map(({ label, to }) => ({ label, to }));
    });
  return lines.filter(({ to }) => to !== subject && to !== 'None');
}
