import { Text } from '@mantine/core';
import { api, dataOf } from '../../api/client';
import { Refusal } from '../../api/errors';
import { keyName } from '../../api/keys';
import { useKeys } from '../../api/resources';
import type { Schema } from '../../api/types';
import { ChoiceField } from '../../forms/ChoiceField';
import { EditForm } from '../../forms/EditForm';
import { SelectField, TextField } from '../../forms/fields';
import { Form } from '../../forms/Form';
import { Rows } from '../../forms/Rows';
import { useOrg } from '../../shell/org';
import { CopyField } from '../../ui/code';
import { Notice } from '../../ui/feedback';

type Client = Schema['OAuthClient'];

export const KINDS = {
  secret: { label: 'With a secret', description: 'A web service, such as Gemini Enterprise' },
  public: { label: 'Public', description: 'An app that cannot keep a secret' },
  document: { label: 'Metadata document', description: 'An app whose client ID is a URL, as many MCP hosts are' },
};

export const kindOf = (client: Client) =>
  client.client_id !== client.id ? 'document' : client.public ? 'public' : 'secret';

const BLANK_URI = { uri: '' };

const urisOf = (rows: (typeof BLANK_URI)[]) => rows.map(({ uri }) => uri.trim());

const nameField = <TextField name="name" label="Name" description="Members see it as they consent." data-autofocus />;

const redirectFields = (
  <Rows name="redirect_uris" noun="redirect URI" blank={BLANK_URI} max={20}>
    {(row) => <TextField name={`${row}.uri`} label="URI" placeholder="https://app.example.com/callback" />}
  </Rows>
);

function Credentials({ client: { client_id, client_secret } }: { client: Client }) {
  return (
    <>
      {client_secret && <Notice tone="warn">Copy this secret now. It is shown only once.</Notice>}
      <CopyField label="Client ID" value={client_id} />
      {client_secret && <CopyField label="Client secret" value={client_secret} />}
    </>
  );
}

export function NewClientForm() {
  const { path } = useOrg();
  const keys = useKeys().data ?? [];
  const initial = { name: '', key_id: '', kind: 'secret', metadata_url: '', redirect_uris: [BLANK_URI] };
  function create({ name, key_id, kind, metadata_url, redirect_uris }: typeof initial) {
    if (!key_id) throw new Refusal('Choose one', 'key_id');
    const identity =
      kind === 'document' ? { metadata_url } : { public: kind === 'public', redirect_uris: urisOf(redirect_uris) };
    return dataOf(
      api.POST('/api/v1/orgs/{org}/oauth-clients', { params: { path }, body: { name, key_id, ...identity } }),
    );
  }
  return (
    <Form initial={initial} submit={create} label="Create client" result={(client) => <Credentials client={client} />}>
      {({ kind }) => (
        <>
          {nameField}
          <SelectField
            name="key_id"
            label="API key"
            data={[
              { value: '', label: keys.length > 0 ? 'Choose a key' : 'Make a key first, on the API keys page' },
              ...keys.map((key) => ({ value: key.id, label: keyName(key, keys) })),
            ]}
            description="Its agents, limits and budgets hold for all of the client's users together. It cannot be changed later."
          />
          <ChoiceField
            name="kind"
            label="Kind"
            options={Object.entries(KINDS).map(([value, kind]) => ({ value, ...kind }))}
          />
          {kind === 'document' ? (
            <TextField
              name="metadata_url"
              label="Document URL"
              placeholder="https://app.example.com/client.json"
              description="The document lists its redirect URIs."
            />
          ) : (
            redirectFields
          )}
        </>
      )}
    </Form>
  );
}

const valuesOf = ({ name, redirect_uris }: Client) => ({ name, redirect_uris: redirect_uris.map((uri) => ({ uri })) });

export function EditClientForm({ client }: { client: Client }) {
  const params = { path: { ...useOrg().path, client: client.id } };
  return (
    <EditForm
      stored={client}
      valuesOf={valuesOf}
      bodyOf={({ name, redirect_uris }) => ({ name, redirect_uris: urisOf(redirect_uris) })}
      read={() => api.GET('/api/v1/orgs/{org}/oauth-clients/{client}', { params })}
      write={({ body, headers }) => api.PATCH('/api/v1/orgs/{org}/oauth-clients/{client}', { params, body, headers })}
      success="Client saved"
    >
      {nameField}
      {kindOf(client) !== 'document' && redirectFields}
    </EditForm>
  );
}

export function RotateSecretForm({ client }: { client: Client }) {
  const params = { path: { ...useOrg().path, client: client.id } };
  return (
    <Form
      initial={{}}
      submit={() => dataOf(api.POST('/api/v1/orgs/{org}/oauth-clients/{client}/rotate', { params }))}
      label="Rotate secret"
      result={(rotated) => <Credentials client={rotated} />}
    >
      <Text>The old secret stops working at once. Members need not consent again.</Text>
    </Form>
  );
}
