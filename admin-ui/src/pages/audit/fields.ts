// The fields of an audit entry and their values, in the words that the forms use.

import { utcTime } from '../../lib/dates';
import { spanInWords } from '../../lib/durations';
import { json } from '../../lib/json';
import { preciseMoney } from '../../lib/money';
import { count, humanize } from '../../lib/text';
import { isRecord } from '../../messages/parts';

/** What ids and slugs stand for. */
export type Names = Record<string, string>;

/** Only those that their name does not give. */
const LABELS: Record<string, string> = {
  a2a: 'A2A',
  amount_total: "Amount, in the currency's smallest unit",
  actor_sub: "Actor claim's value",
  allow_jwt: 'Accept tokens',
  allowed_models: 'Models that callers may choose',
  api: 'API',
  auto_link_by_email: 'Provision members by email',
  base_url: 'Base URL',
  builtin_tools: 'Built-in tools',
  cache_write_micros_per_mtok: 'Written to the cache, for a million tokens',
  cached_input_micros_per_mtok: 'Cached, for a million tokens',
  card_url: 'Card address',
  client_id: 'Client ID',
  default_model: 'Any other model',
  dialect: 'Protocol',
  expires_at: 'Expires',
  fields: 'Changed',
  has_api_key: 'Has an API key',
  has_client_secret: 'Has a client secret',
  header_names: 'Headers',
  id: 'ID',
  input_micros_per_mtok: 'Input, for a million tokens',
  jwks_url: 'JWKS URL',
  key_id: 'API key',
  low_balance_micros: 'Low-balance threshold',
  max_output_tokens: 'Output tokens in a step',
  max_rate_limit: 'Cap on requests a minute',
  max_steps: 'Model steps',
  max_task_cost_micros: 'Cost of a task',
  max_tasks: 'Tasks in flight',
  mcp: 'Expose over MCP',
  monthly_provider_budget_micros: 'Monthly model budget',
  openai: "Expose over OpenAI's API",
  org: 'Organization',
  output_micros_per_mtok: 'Output, for a million tokens',
  overlap_until: 'Old secret kept until',
  protocol_version: 'A2A version',
  rate_limit: 'Requests a minute',
  redirect_uris: 'Redirect URIs',
  require_actor_claim: 'Require an actor',
  require_linked_user: 'Require provisioning',
  run_micros: 'Each run',
  share_caller_identity: "Share the caller's identity",
  streaming: 'Streamed answers',
  sub_agents: 'Sub-agents',
  task_ttl: 'Callers can fetch a task for',
  tasks_cap: 'Cap on tasks in flight',
  token_url: 'Token URL',
  tool_budget: 'Tool calls in a turn',
  tool_call_micros: 'Each tool call',
  url: 'URL',
  url_sealed: 'URL is partly hidden',
  user_id: 'User ID',
  webhook_url: 'Webhook URL',
};

/** The fields that hold one of a few fixed words. */
const CHOICES = [
  'action',
  'approver',
  'builtin_tools',
  'cause',
  'default_role',
  'fields',
  'grant',
  'kind',
  'purpose',
  'reasoning_effort',
  'role',
  'streaming',
];
const CHOICE_LABELS: Record<string, string> = { llm: 'Model', acp: 'Coding agent' };

/** The fields where no value does not mean none. */
const WHEN_UNSET: Record<string, string> = {
  builtin_tools: 'Default',
  content_retention: 'Keep for ever',
  expires_at: 'Never',
  max_output_tokens: 'Default',
  max_rate_limit: 'No cap',
  max_task_cost_micros: 'No cap',
  max_tasks: 'Default',
  rate_limit: 'Default',
  reasoning_effort: 'Default',
  tasks_cap: 'No cap',
  temperature: 'Default',
  tool_budget: 'Default',
};

const SPANS = ['content_retention', 'pause_timeout', 'run_timeout', 'task_ttl'];

const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;
/** The fields that refer to something by its id. */
const REFERENCES = ['connectors', 'key_id', 'knowledge_base', 'provider'];

/** A key can be a model's name, which could be `constructor`. */
export const lookUp = (table: Record<string, string>, key: string) =>
  Object.hasOwn(table, key) ? table[key] : undefined;

export const labelOf = (field: string) => lookUp(LABELS, field) ?? humanize(field.replace(/_micros$/, ''));

export const isObject = (value: unknown): value is Record<string, unknown> => isRecord(value) && !Array.isArray(value);

const isEmpty = (value: unknown) => value == null || value === '' || (Array.isArray(value) && value.length === 0);

function textInWords(field: string, text: string, names: Names) {
  if (SPANS.includes(field) && /^\d+[dhms]$/.test(text)) {
    if (parseInt(text) === 0) return 'No limit';
    return field === 'content_retention' ? `Erase after ${spanInWords(text)}` : spanInWords(text);
  }
  if (/_at$|until$/.test(field) && !Number.isNaN(Date.parse(text))) return `${utcTime(text)} UTC`;
  // A client's ID is its own id, which has a name.
  if (field === 'client_id') return text;
  if (CHOICES.includes(field)) return lookUp(CHOICE_LABELS, text) ?? humanize(text);
  return lookUp(names, text) ?? (REFERENCES.includes(field) && UUID.test(text) ? 'One that was deleted' : text);
}

export function inWords(field: string, value: unknown, names: Names): string {
  if (value == null) return lookUp(WHEN_UNSET, field) ?? 'None';
  if (isEmpty(value)) return 'None';
  if (field === 'output_schema') return json(value);
  if (typeof value === 'boolean') return value ? 'Yes' : 'No';
  if (typeof value === 'number') return field.includes('_micros') ? preciseMoney(value) : count(value);
  if (typeof value === 'string') return textInWords(field, value, names);
  if (Array.isArray(value))
    return value.map((item) => inWords(field, item, names)).join(value.some(isRecord) ? '\n' : ', ');
  const filled = Object.entries(value).filter(([, inner]) => !isEmpty(inner));
  return `(${filled.map(([key, inner]) => `${labelOf(key)}: ${inWords(key, inner, names)}`).join(', ')})`;
}
