import { AppWindow, Plus } from 'lucide-react';
import { api } from '../../api/client';
import { keyName } from '../../api/keys';
import { usePages } from '../../api/queries';
import { useKeys } from '../../api/resources';
import { useConfirmed } from '../../forms/confirm';
import { useOrg } from '../../shell/org';
import { Status } from '../../ui/badges';
import { DataTable } from '../../ui/DataTable';
import { DialogButton, useDialog } from '../../ui/dialog';
import { Page } from '../../ui/layout';
import { Muted, Named } from '../../ui/values';
import { EditClientForm, kindOf, KINDS, NewClientForm, RotateSecretForm } from './clientForms';
import { Consents } from './Consents';
import { Endpoints } from './Endpoints';

function BoundKey({ id }: { id: string }) {
  const keys = useKeys({ staleTime: 15_000 }).data;
  const key = keys?.find((each) => each.id === id);
  if (!keys) return null;
  if (!key) return <Status of="revoked" />;
  return (
    <span>
      {keyName(key, keys)} {key.status !== 'active' && <Status of={key.status} />}
    </span>
  );
}

function RedirectUris({ uris }: { uris: string[] }) {
  if (uris.length === 0) return <Muted>In its document</Muted>;
  return (
    <div>
      {uris.map((uri, index) => (
        <div key={index}>
          <code>{uri}</code>
        </div>
      ))}
    </div>
  );
}

export function ClientsPage() {
  const { path, can } = useOrg();
  const [open, confirmed] = [useDialog(), useConfirmed()];
  const clients = usePages(['oauth-clients', path], (query) =>
    api.GET('/api/v1/orgs/{org}/oauth-clients', { params: { path, query } }),
  );
  const add = can.manageTrust && (
    <DialogButton label="New client" leftSection={<Plus />}>
      <NewClientForm />
    </DialogButton>
  );
  return (
    <Page
      title="OAuth clients"
      description="Apps that members sign in to, such as MCP hosts. Each calls the agents of one API key, as the member who consented."
      actions={add}
    >
      <DataTable
        label="OAuth clients"
        list={clients}
        empty={{
          icon: AppWindow,
          title: 'No OAuth clients yet',
          text: 'An app cannot register itself, since its key decides who pays.',
        }}
        columns={[
          { title: 'Name', cell: (client) => <Named detail={KINDS[kindOf(client)].label}>{client.name}</Named> },
          { title: 'Client ID', cell: ({ client_id }) => <code>{client_id}</code> },
          { title: 'API key', cell: ({ key_id }) => <BoundKey id={key_id} /> },
          { title: 'Redirect URIs', cell: ({ redirect_uris }) => <RedirectUris uris={redirect_uris} /> },
        ]}
        actions={
          can.manageTrust && {
            name: ({ name }) => name,
            items: (client) => [
              { label: 'Edit', run: () => open(`Edit ${client.name}`, <EditClientForm client={client} />) },
              !client.public && {
                label: 'Rotate secret',
                run: () => open(`Rotate the secret of ${client.name}`, <RotateSecretForm client={client} />),
              },
              confirmed({
                label: 'Delete',
                title: `Delete ${client.name}?`,
                consequence:
                  "Every member's consent to it ends at once, and its open tasks are cancelled. Its key stays.",
                run: () =>
                  api.DELETE('/api/v1/orgs/{org}/oauth-clients/{client}', {
                    params: { path: { ...path, client: client.id } },
                  }),
              }),
            ],
          }
        }
      />
      {can.converse && <Consents />}
      <Endpoints />
    </Page>
  );
}
