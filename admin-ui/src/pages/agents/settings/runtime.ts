// A runtime as the form holds it, and as the API does.

import { Refusal } from '../../../api/errors';
import type { Schema } from '../../../api/types';
import { json, parseJson } from '../../../lib/json';
import { orNull } from '../../../lib/text';
import { oauthSettings, oauthValues } from '../../../upstream/values';
import type { ModelField } from '../useModelCheck';

type Spec = Schema['RuntimeSpec'];

export const RUNTIMES: Record<Spec['kind'], { label: string; description: string }> = {
  llm: { label: 'Model', description: 'A model, with your instructions and tools' },
  remote: { label: 'Remote', description: 'An agent that runs elsewhere' },
  acp: { label: 'Coding agent', description: 'A program that the operator offers' },
  echo: { label: 'Echo', description: 'Repeats each message, to test a connection' },
};

const BUILTIN_TOOLS: Schema['BuiltinTool'][] = ['ask_user', 'create_report'];

/** The form holds the list as one option of a select: its names, or else `auto` for no list at all. */
const builtinOption = (listed?: Schema['BuiltinTool'][] | null) =>
  listed ? BUILTIN_TOOLS.filter((tool) => listed.includes(tool)).join() : 'auto';

const builtinList = (option: string) =>
  option === 'auto' ? null : BUILTIN_TOOLS.filter((tool) => option.includes(tool));

export const BUILTIN_OPTIONS = [
  { value: builtinOption(), label: 'Both, unless the model takes no tools' },
  { value: builtinOption(BUILTIN_TOOLS), label: 'Both, always' },
  { value: builtinOption(['ask_user']), label: 'Only ask_user' },
  { value: builtinOption(['create_report']), label: 'Only create_report' },
  { value: builtinOption([]), label: 'None' },
];

function llmValues(spec?: Schema['LlmSpec']) {
  return {
    provider: spec?.provider ?? '',
    model: spec?.model ?? '',
    instructions: spec?.instructions ?? '',
    connectors: spec?.connectors ?? [],
    sub_agents: spec?.sub_agents ?? [],
    max_output_tokens: spec?.max_output_tokens ?? '',
    tool_budget: spec?.tool_budget ?? '',
    output_schema: spec?.output_schema == null ? '' : json(spec.output_schema),
    reasoning_effort: spec?.reasoning_effort ?? ('' as const),
    temperature: spec?.temperature ?? '',
    builtin_tools: builtinOption(spec?.builtin_tools),
    fallbacks: spec?.fallbacks ?? [],
  };
}

function remoteValues(spec?: Schema['RemoteSpec']) {
  const { has_token = false, user_id, oauth } = spec?.identity ?? {};
  return {
    where: spec?.backend ? 'backend' : spec?.service ? 'service' : 'url',
    dialect: spec?.dialect ?? 'a2a',
    url: spec?.url ?? '',
    url_sealed: spec?.url_sealed ?? false,
    backend: spec?.backend ?? '',
    service: { name: spec?.service?.name ?? '', port: spec?.service?.port ?? '' },
    card_url: spec?.card_url ?? '',
    protocol_version: spec?.protocol_version ?? ('' as const),
    session_header: spec?.session_header ?? '',
    headers: (spec?.headers ?? []).map(({ name, value, secret = false }) => ({ name, value: value ?? '', secret })),
    identity: {
      kind: oauth ? 'oauth' : has_token ? 'token' : user_id ? 'user' : 'none',
      has_token,
      token: '',
      user_id: user_id ?? '',
      oauth: oauthValues(oauth),
    },
    questions: spec?.questions ?? true,
    caller_approvals: spec?.caller_approvals ?? true,
    approver: spec?.approver ?? 'owner',
  };
}

/** Holds every kind's fields, so that trying another kind loses nothing. */
export function runtimeValues(spec?: Spec) {
  return {
    kind: spec?.kind ?? 'llm',
    ...llmValues(spec?.kind === 'llm' ? spec : undefined),
    ...remoteValues(spec?.kind === 'remote' ? spec : undefined),
    command: spec?.kind === 'acp' ? spec.command : '',
  };
}

export type RuntimeValues = ReturnType<typeof runtimeValues>;

function chosen(field: string, value: string) {
  if (!value) throw new Refusal('Choose one', `runtime.${field}`);
  return value;
}

/** The operator's offers. One that is in use stays listed after it is withdrawn, or the list would show another. */
export function offers(prompt: string, offered: string[] | undefined, current: string) {
  const options = [{ value: '', label: prompt }, ...(offered ?? []).map((value) => ({ value, label: value }))];
  if (options.some(({ value }) => value === current)) return options;
  return [...options, { value: current, label: offered ? `${current} (no longer offered)` : current }];
}

function portOf(value: number | string) {
  const port = Number(value);
  if (port < 1 || port > 65_535) throw new Refusal('Enter a port from 1 to 65535', 'runtime.service.port');
  return port;
}

const optionalNumber = (value: number | string) => (value === '' ? null : Number(value));

function parseSchema(text: string) {
  try {
    return text.trim() ? (parseJson(text) as Record<string, unknown>) : null;
  } catch {
    throw new Refusal('This is not valid JSON', 'runtime.output_schema');
  }
}

export const samplingOf = (values: RuntimeValues) => ({
  reasoning_effort: orNull(values.reasoning_effort),
  temperature: optionalNumber(values.temperature),
});

/** A save replaces the whole runtime. `Required` makes a field that the form would lose a type error. */
function llmSpec(values: RuntimeValues): Required<Schema['LlmSpec']> {
  return {
    provider: chosen('provider', values.provider),
    model: values.model,
    instructions: orNull(values.instructions),
    connectors: values.connectors,
    sub_agents: values.sub_agents,
    max_output_tokens: optionalNumber(values.max_output_tokens),
    tool_budget: optionalNumber(values.tool_budget),
    output_schema: parseSchema(values.output_schema),
    ...samplingOf(values),
    builtin_tools: builtinList(values.builtin_tools),
    fallbacks: values.fallbacks,
  };
}

function identityOf({ kind, has_token, token, user_id, oauth }: RuntimeValues['identity']) {
  if (kind === 'oauth') return { oauth: oauthSettings(oauth) };
  if (kind === 'token') return has_token && !token ? { has_token } : { token };
  return kind === 'user' ? { user_id } : null;
}

function remoteSpec({ where, questions, caller_approvals, approver, ...values }: RuntimeValues): Schema['RemoteSpec'] {
  const pauses = { questions, caller_approvals, approver };
  if (where === 'backend') return { backend: chosen('backend', values.backend), ...pauses };
  return {
    ...(where === 'url'
      ? { url: values.url.trim() }
      : { service: { ...values.service, port: portOf(values.service.port) } }),
    dialect: values.dialect,
    ...(values.dialect === 'a2a' && {
      card_url: orNull(values.card_url.trim()),
      protocol_version: values.protocol_version === '' ? null : values.protocol_version,
    }),
    session_header: orNull(values.session_header.trim()),
    // A secret that is sent with no value keeps the stored one.
    headers: values.headers.map((header) => (header.secret && !header.value ? { ...header, value: null } : header)),
    identity: identityOf(values.identity),
    ...pauses,
  };
}

export function runtimeSpec(values: RuntimeValues): Spec {
  switch (values.kind) {
    case 'llm':
      return { kind: 'llm', ...llmSpec(values) };
    case 'remote':
      return { kind: 'remote', ...remoteSpec(values) };
    case 'acp':
      return { kind: 'acp', command: chosen('command', values.command) };
    case 'echo':
      return { kind: 'echo' };
  }
}

/** The models that a runtime calls: its own, then its fallbacks. */
export function modelsOf(spec?: Spec): ModelField[] {
  if (spec?.kind !== 'llm') return [];
  const { reasoning_effort, temperature, fallbacks = [] } = spec;
  return [spec, ...fallbacks].map(({ provider, model }, index) => ({
    field: index === 0 ? 'runtime.model' : `runtime.fallbacks[${index - 1}].model`,
    choice: { provider, model, reasoning_effort, temperature },
  }));
}
