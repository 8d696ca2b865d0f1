import { api, dataOf } from '../../../api/client';
import { optionsOf } from '../../../api/resources';
import type { Schema } from '../../../api/types';
import { CountField, DollarField, SelectField, TextField } from '../../../forms/fields';
import { Form } from '../../../forms/Form';
import { toDollars, toOptionalMicros } from '../../../lib/money';
import { CopyField } from '../../../ui/code';
import { ExpiryField, expiryTime, KeyShownOnce } from '../../organization/keyFields';
import type { Settings } from './settings';
import { shell } from './snippets';

/** Dialogs open outside the agent's page, so they are told which agent they are about. */
interface Props {
  path: { org: string; slug: string };
}

function setGrant(path: Props['path'], key: string, budget: string) {
  const body = { monthly_budget_micros: toOptionalMicros('monthly_budget_micros', budget) };
  return api.PUT('/api/v1/orgs/{org}/agents/{slug}/grants/{key}', { params: { path: { ...path, key } }, body });
}

const budgetField = (
  <DollarField
    name="monthly_budget_micros"
    label="Monthly budget"
    description="The most that the key may spend on this agent in a UTC month. Leave it empty for no budget."
    data-autofocus
  />
);

export function BudgetForm({ path, grant }: Props & { grant: Schema['Grant'] }) {
  return (
    <Form
      initial={{ monthly_budget_micros: toDollars(grant.monthly_budget_micros) }}
      submit={(values) => setGrant(path, grant.key_id, values.monthly_budget_micros)}
      success="Budget saved"
    >
      {budgetField}
    </Form>
  );
}

const STREAMING = [
  { value: 'auto', label: 'Suited to the client' },
  { value: 'chunks', label: 'Always in chunks' },
  { value: 'whole', label: 'Whole, at the end' },
];

export function TermsForm({ path, grant }: Props & { grant: Schema['Grant'] }) {
  const initial = { rate_limit: grant.rate_limit ?? '', max_tasks: grant.max_tasks ?? '', streaming: grant.streaming };
  function save({ rate_limit, max_tasks, streaming }: typeof initial) {
    const own = (limit: string | number) => (limit === '' ? null : Number(limit));
    return api.PUT('/api/v1/orgs/{org}/agents/{slug}/grants/{key}', {
      params: { path: { ...path, key: grant.key_id } },
      body: { rate_limit: own(rate_limit), max_tasks: own(max_tasks), streaming },
    });
  }
  const hint = "Leave it empty for the agent's limit. 0 is none.";
  return (
    <Form initial={initial} submit={save} success="Limits and streaming saved">
      <CountField name="rate_limit" label="Requests a minute" description={hint} data-autofocus />
      <CountField name="max_tasks" label="Tasks in flight" description={hint} />
      <SelectField
        name="streaming"
        label="Streamed answers"
        data={STREAMING}
        description="Send them whole if the caller's client loses or garbles chunks."
      />
    </Form>
  );
}

export function GrantForm({ path, keys }: Props & { keys: Schema['Key'][] }) {
  return (
    <Form
      initial={{ key: keys[0]?.id ?? '', monthly_budget_micros: '' }}
      submit={(values) => setGrant(path, values.key, values.monthly_budget_micros)}
      label="Grant access"
      success="Access granted"
    >
      <SelectField
        name="key"
        label="Key"
        data={optionsOf(keys)}
        description="Granting never reveals the key."
        data-autofocus
      />
      {budgetField}
    </Form>
  );
}

export function NewGrantedKeyForm({ path: { org, slug }, settings }: Props & { settings: Settings }) {
  function create({ name, expires_at }: { name: string; expires_at: string }) {
    const body = { name, expires_at: expiryTime(expires_at), agents: [slug] };
    return dataOf(api.POST('/api/v1/orgs/{org}/keys', { params: { path: { org } }, body }));
  }
  function show({ key }: Schema['Key']) {
    const hint = settings.enabled ? undefined : 'It will answer once you switch on Expose over A2A.';
    return (
      <>
        <KeyShownOnce secret={key ?? ''} />
        <CopyField
          label="First call"
          note="With the key in it"
          hint={hint}
          value={shell(settings.curl).replace('$PORTICO_KEY', key ?? '')}
        />
      </>
    );
  }
  return (
    <Form initial={{ name: '', expires_at: '' }} submit={create} label="Create and grant" result={show}>
      <TextField
        name="name"
        label="Name"
        description="Who will use it. Usage is reported under this name."
        data-autofocus
      />
      <ExpiryField />
    </Form>
  );
}
