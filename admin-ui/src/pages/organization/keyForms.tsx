import { api, dataOf } from '../../api/client';
import { useAgentOptions } from '../../api/resources';
import type { Schema } from '../../api/types';
import { EditForm } from '../../forms/EditForm';
import { ManyField, SwitchField, TextField } from '../../forms/fields';
import { Form } from '../../forms/Form';
import { useOrg } from '../../shell/org';
import { ExpiryField, expiryTime, KeyShownOnce } from './keyFields';

export function NewKeyForm() {
  const { path } = useOrg();
  const agents = useAgentOptions();
  const initial = { name: '', expires_at: '', agents: [] as string[], coordinate: false };
  function create({ coordinate, ...values }: typeof initial) {
    const body = { ...values, expires_at: expiryTime(values.expires_at), scopes: coordinate ? ['coordinate'] : [] };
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
    </Form>
  );
}

const valuesOf = ({ name, expires_at }: Schema['Key']) => ({ name, expires_at: expires_at?.slice(0, 10) ?? '' });

const bodyOf = ({ name, expires_at }: ReturnType<typeof valuesOf>) => ({ name, expires_at: expiryTime(expires_at) });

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
    </EditForm>
  );
}
