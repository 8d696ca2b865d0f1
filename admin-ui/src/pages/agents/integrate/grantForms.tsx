import { Text } from '@mantine/core';
import { api, dataOf } from '../../../api/client';
import { Refusal } from '../../../api/errors';
import { useKeyName } from '../../../api/keys';
import { orNothing } from '../../../api/queries';
import type { Schema } from '../../../api/types';
import { EditForm, type Resource } from '../../../forms/EditForm';
import { DollarField, SelectField, TextField } from '../../../forms/fields';
import { CountField } from '../../../forms/NumberField';
import { Form } from '../../../forms/Form';
import { LabelFields, labelRows, labelsToSend } from '../../../forms/labels';
import { toDollars, toOptionalMicros } from '../../../lib/money';
import { useCapNotes } from '../../../shell/caps';
import { CopyField } from '../../../ui/code';
import { DEFAULT_OVERLAP, ExpiryField, expiryTime, KeyShownOnce, OverlapField } from '../../organization/keyFields';
import type { Settings } from './settings';
import { shell } from './snippets';

/** Dialogs open outside the agent's page, so they are told which agent they are about. */
interface Props {
  path: { org: string; slug: string };
}

type Grant = Schema['Grant'];

const GRANT = '/api/v1/orgs/{org}/agents/{slug}/grants/{key}';

function grantResource(path: Props['path'], key: string): Resource<Grant, Schema['GrantTerms']> {
  const params = { path: { ...path, key } };
  return {
    read: () => api.GET(GRANT, { params }),
    write: ({ body, headers }) => api.PUT(GRANT, { params, body, headers }),
  };
}

const REVOKED = "Not saved: this key's access was revoked while you were editing.";

const budgetsOf = (grant?: Grant) => ({
  monthly_budget_micros: toDollars(grant?.monthly_budget_micros),
  monthly_provider_budget_micros: toDollars(grant?.monthly_provider_budget_micros),
});

type Budgets = ReturnType<typeof budgetsOf>;

const budgetBody = (values: Budgets): Schema['GrantTerms'] => ({
  monthly_budget_micros: toOptionalMicros('monthly_budget_micros', values.monthly_budget_micros),
  monthly_provider_budget_micros: toOptionalMicros(
    'monthly_provider_budget_micros',
    values.monthly_provider_budget_micros,
  ),
});

const budgetFields = (
  <>
    <DollarField
      name="monthly_budget_micros"
      label="Monthly budget"
      description="The most that Portico may charge for the key's calls to this agent in a UTC month. Leave it empty for no budget."
      data-autofocus
    />
    <DollarField
      name="monthly_provider_budget_micros"
      label="Monthly model budget"
      description="The same for what the models cost at your providers. With one, a model that has no known price is refused."
    />
  </>
);

export function BudgetForm({ path, grant }: Props & { grant: Grant }) {
  return (
    <EditForm
      {...grantResource(path, grant.key_id)}
      stored={grant}
      valuesOf={budgetsOf}
      bodyOf={budgetBody}
      success="Budget saved"
      gone={REVOKED}
    >
      {budgetFields}
    </EditForm>
  );
}

const STREAMING = [
  { value: 'auto', label: 'Suited to the client' },
  { value: 'chunks', label: 'Always in chunks' },
  { value: 'whole', label: 'Whole, at the end' },
];

const termsOf = ({ rate_limit, max_tasks, streaming }: Grant) => ({
  rate_limit: rate_limit ?? '',
  max_tasks: max_tasks ?? '',
  streaming,
});

function termsBody({ rate_limit, max_tasks, streaming }: ReturnType<typeof termsOf>): Schema['GrantTerms'] {
  const own = (limit: string | number) => (limit === '' ? null : Number(limit));
  return { rate_limit: own(rate_limit), max_tasks: own(max_tasks), streaming };
}

export function TermsForm({ path, grant }: Props & { grant: Grant }) {
  const hint = "Leave it empty for the agent's limit. 0 is none.";
  const caps = useCapNotes();
  return (
    <EditForm
      {...grantResource(path, grant.key_id)}
      stored={grant}
      valuesOf={termsOf}
      bodyOf={termsBody}
      success="Limits and streaming saved"
      gone={REVOKED}
    >
      <CountField name="rate_limit" label="Requests a minute" description={caps.rate(hint)} data-autofocus />
      <CountField name="max_tasks" label="Tasks in flight" description={caps.tasks(hint)} />
      <SelectField
        name="streaming"
        label="Streamed answers"
        data={STREAMING}
        description="Send them whole if the caller's client loses or garbles chunks."
      />
    </EditForm>
  );
}

export function WebhookSecretForm({ path, grant }: Props & { grant: Grant }) {
  const params = { path: { ...path, key: grant.key_id } };
  return (
    <Form
      initial={DEFAULT_OVERLAP}
      submit={(body) => api.POST(`${GRANT}/webhook-secret/rotate`, { params, body })}
      label="Rotate"
      success="Webhook secret rotated"
    >
      <Text>
        The key&apos;s holder reads the new secret at this agent&apos;s <code>webhook-secret</code>. While the old one
        is kept, each delivery is signed with both.
      </Text>
      <OverlapField />
    </Form>
  );
}

export function GrantForm({ path, keys }: Props & { keys: Schema['Key'][] }) {
  const keyName = useKeyName();
  async function grant(values: Budgets & { key: string }) {
    const params = { path: { ...path, key: values.key } };
    // Granting it again would replace the budget that someone else has just given it.
    if (await orNothing(api.GET(GRANT, { params }))) throw new Refusal('This key has been granted meanwhile', 'key');
    return api.PUT(GRANT, { params, body: budgetBody(values) });
  }
  return (
    <Form
      initial={{ key: keys[0]?.id ?? '', ...budgetsOf() }}
      submit={grant}
      label="Grant access"
      success="Access granted"
    >
      <SelectField
        name="key"
        label="Key"
        data={keys.map(({ id, name }) => ({ value: id, label: keyName(id, name) }))}
        description="Granting never reveals the key."
        data-autofocus
      />
      {budgetFields}
    </Form>
  );
}

export function NewGrantedKeyForm({ path: { org, slug }, settings }: Props & { settings: Settings }) {
  const initial = { name: '', expires_at: '', labels: labelRows() };
  function create({ name, expires_at, labels }: typeof initial) {
    const body = { name, expires_at: expiryTime(expires_at), labels: labelsToSend(labels), agents: [slug] };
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
    <Form initial={initial} submit={create} label="Create and grant" result={show}>
      <TextField
        name="name"
        label="Name"
        description="Who will use it. Usage is reported under this name."
        data-autofocus
      />
      <ExpiryField />
      <LabelFields />
    </Form>
  );
}
