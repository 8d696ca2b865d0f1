import { KeyRound, Plus } from 'lucide-react';
import { api } from '../../api/client';
import { useAction } from '../../api/queries';
import { useKeys } from '../../api/resources';
import type { Schema } from '../../api/types';
import { useConfirmed } from '../../forms/confirm';
import { useOrg } from '../../shell/org';
import { Status } from '../../ui/badges';
import { DataTable, type Column } from '../../ui/DataTable';
import { DialogButton, useDialog } from '../../ui/dialog';
import { Page } from '../../ui/layout';
import { Named, Time } from '../../ui/values';
import { EditKeyForm, NewKeyForm } from './keyForms';

type Key = Schema['Key'];

/** The finance role is given only names. */
const DETAILS: Column<Key>[] = [
  { title: 'Key', cell: ({ hint }) => <code>ptk_…{hint}</code> },
  { title: 'Status', cell: ({ status }) => <Status of={status} /> },
  { title: 'Created', cell: ({ created_at }) => <Time at={created_at} /> },
  { title: 'Expires', cell: ({ expires_at }) => <Time at={expires_at} /> },
];

const notesOn = (key: Key) =>
  [key.scopes.includes('coordinate') && 'Can coordinate', key.by_support && 'Ends with support access']
    .filter(Boolean)
    .join(' · ');

export function KeysPage() {
  const { path, can } = useOrg();
  const [open, confirmed] = [useDialog(), useConfirmed()];
  const paramsOf = ({ id }: Key) => ({ path: { ...path, key: id } });
  const toggle = useAction((key: Key) =>
    api.PATCH('/api/v1/orgs/{org}/keys/{key}', { params: paramsOf(key), body: { active: !key.active } }),
  );
  const add = can.manage && (
    <DialogButton label="New key" leftSection={<Plus />}>
      <NewKeyForm />
    </DialogButton>
  );
  return (
    <Page
      title="API keys"
      description="A key belongs to the organization, and calls only the agents that it is granted."
      actions={add}
    >
      <DataTable
        label="API keys"
        list={useKeys()}
        empty={{
          icon: KeyRound,
          title: 'No keys yet',
          text: 'Make one for each system that calls your agents, so that each has its own limits and costs.',
        }}
        columns={[
          {
            title: 'Name',
            cell: (key) => <Named detail={can.readSettings && notesOn(key)}>{key.name}</Named>,
          },
          ...(can.readSettings ? DETAILS : []),
        ]}
        actions={
          can.manage && {
            name: ({ name }) => name,
            items: (key) => [
              { label: 'Edit', run: () => open('Edit key', <EditKeyForm apiKey={key} />) },
              { label: key.active ? 'Deactivate' : 'Activate', run: () => toggle.mutate(key) },
              confirmed({
                label: 'Revoke',
                title: `Revoke ${key.name}?`,
                consequence: 'It stops working at once, and its open tasks are cancelled. This cannot be undone.',
                run: () => api.DELETE('/api/v1/orgs/{org}/keys/{key}', { params: paramsOf(key) }),
              }),
            ],
          }
        }
      />
    </Page>
  );
}
