import { Text } from '@mantine/core';
import { api, dataOf } from '../../api/client';
import { useAgentOptions } from '../../api/resources';
import type { Schema } from '../../api/types';
import { EditForm } from '../../forms/EditForm';
import { ManyField, SwitchField, TextField } from '../../forms/fields';
import { Form } from '../../forms/Form';
import { LabelFields, labelRows, labelsToSend } from '../../forms/labels';
import { useOrg } from '../../shell/org';
import { Notice } from '../../ui/feedback';
import { isWorking } from './OldSecret';
import { DEFAULT_OVERLAP, ExpiryField, expiryTime, KeyShownOnce, OverlapField } from './keyFields';

export function NewKeyForm() {
  const { path } = useOrg();
  const agents = useAgentOptions();
  const initial = { name: '', expires_at: '', agents: [] as string[], coordinate: false, labels: labelRows() };
  function create({ coordinate, ...values }: typeof initial) {
    const body = {
      ...values,
      expires_at: expiryTime(values.expires_at),
      labels: labelsToSend(values.labels),
      scopes: coordinate ? ['coordinate'] : [],
    };
    return dataOf(api.POST('/api/v1/orgs/{org}/keys', { params: { path }, body }));
  }
  return (
    <Form
      initial={initial}
      submit={create}
      label="Create key"
      result={({ key }) => <KeyShownOnce secret={key ?? ''} />}
    >
      <TextField name="name" label="Name" data-autofocus />
      <ManyField
        name="agents"
        label="Agents"
        data={agents}
        description="It can call only these. You can grant more on an agent's Integrate tab."
      />
      <ExpiryField />
      <SwitchField
        name="coordinate"
        label="Allow coordination"
        description="Lets it use the one endpoint that routes between its agents."
      />
      <LabelFields />
    </Form>
  );
}

export function RotateKeyForm({ apiKey }: { apiKey: Schema['Key'] }) {
  const params = { path: { ...useOrg().path, key: apiKey.id } };
  const old = apiKey.old_secret;
  return (
    <Form
      initial={DEFAULT_OVERLAP}
      submit={(body) => dataOf(api.POST('/api/v1/orgs/{org}/keys/{key}/rotate', { params, body }))}
      label="Rotate"
      result={({ key }) => <KeyShownOnce secret={key ?? ''} />}
    >
      <Text>The key gets a new secret. Its tasks, conversations, grants, budgets and usage carry on.</Text>
      <OverlapField />
      {old && isWorking(old) && (
        <Notice tone="warn">The secret from before the last rotation, …{old.hint}, stops working at once.</Notice>
      )}
    </Form>
  );
}

const valuesOf = ({ name, expires_at, labels }: Schema['Key']) => ({
  name,
  expires_at: expires_at?.slice(0, 10) ?? '',
  labels: labelRows(labels),
});

const bodyOf = ({ name, expires_at, labels }: ReturnType<typeof valuesOf>) => ({
  name,
  expires_at: expiryTime(expires_at),
  labels: labelsToSend(labels),
});

export function EditKeyForm({ apiKey }: { apiKey: Schema['Key'] }) {
  const params = { path: { ...useOrg().path, key: apiKey.id } };
  return (
    <EditForm
      stored={apiKey}
      valuesOf={valuesOf}
      bodyOf={bodyOf}
      read={() => api.GET('/api/v1/orgs/{org}/keys/{key}', { params })}
      write={({ body, headers }) => api.PATCH('/api/v1/orgs/{org}/keys/{key}', { params, body, headers })}
      success="Key saved"
      gone="Not saved: this key was revoked while you were editing."
    >
      <TextField name="name" label="Name" data-autofocus />
      <ExpiryField />
      <LabelFields />
    </EditForm>
  );
}
