import { KeyRound, Plus } from 'lucide-react';
import { Fragment } from 'react';
import { Link } from 'react-router';
import { api } from '../../api/client';
import { keyName } from '../../api/keys';
import { useAction } from '../../api/queries';
import { useAgents, useKeys } from '../../api/resources';
import type { Schema } from '../../api/types';
import { useConfirmed } from '../../forms/confirm';
import { labelsInWords } from '../../lib/text';
import { useOrg } from '../../shell/org';
import { Status } from '../../ui/badges';
import { DataTable, type Column } from '../../ui/DataTable';
import { DialogButton, useDialog } from '../../ui/dialog';
import { Page } from '../../ui/layout';
import { Muted, Named, Time } from '../../ui/values';
import { EditKeyForm, NewKeyForm, RotateKeyForm } from './keyForms';
import { OldSecret } from './OldSecret';

type Key = Schema['Key'];

function Agents({ slugs }: { slugs: string[] }) {
  const { to } = useOrg();
  const agents = useAgents().data?.filter(({ slug }) => slugs.includes(slug));
  if (slugs.length === 0) return <Muted>None</Muted>;
  return (
    <span>
      {agents?.map(({ slug, name }, index) => (
        <Fragment key={slug}>
          {index > 0 && ', '}
          <Link to={to(`agents/${slug}/integrate`)}>{name}</Link>
        </Fragment>
      ))}
    </span>
  );
}

/** The finance role is given only names. */
const DETAILS: Column<Key>[] = [
  {
    title: 'Key',
    cell: ({ hint, old_secret }) => (
      <div>
        <code style={{ whiteSpace: 'nowrap' }}>ptk_…{hint}</code>
        {old_secret && <OldSecret secret={old_secret} />}
      </div>
    ),
  },
  { title: 'Status', cell: ({ status }) => <Status of={status} /> },
  { title: 'Agents', cell: ({ agents }) => <Agents slugs={agents} /> },
  { title: 'Last used', cell: ({ last_used_at }) => <Time at={last_used_at} /> },
  { title: 'Created', cell: ({ created_at }) => <Time at={created_at} /> },
  { title: 'Expires', cell: ({ expires_at }) => <Time at={expires_at} /> },
];

const notesOn = (key: Key) =>
  [
    labelsInWords(key.labels),
    key.scopes.includes('coordinate') && 'Can coordinate',
    key.by_support && 'Ends with support access',
  ]
    .filter(Boolean)
    .join(' · ');

export function KeysPage() {
  const { path, can } = useOrg();
  const [open, confirmed] = [useDialog(), useConfirmed()];
  const keys = useKeys();
  const nameOf = (key: Key) => keyName(key, keys.data ?? []);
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
        list={keys}
        empty={{
          icon: KeyRound,
          title: 'No keys yet',
          text: 'Make one for each system that calls your agents, so that each has its own limits and costs.',
        }}
        columns={[
          {
            title: 'Name',
            cell: (key) => (
              <Named detail={can.readSettings && notesOn(key)}>{can.readSettings ? key.name : nameOf(key)}</Named>
            ),
          },
          ...(can.readSettings ? DETAILS : []),
        ]}
        actions={
          can.manage && {
            name: nameOf,
            items: (key) => [
              { label: 'Edit', run: () => open(`Edit ${nameOf(key)}`, <EditKeyForm apiKey={key} />) },
              (can.manageTrust || key.by_support) && {
                label: 'Rotate',
                run: () => open(`Rotate ${nameOf(key)}`, <RotateKeyForm apiKey={key} />),
              },
              { label: key.active ? 'Deactivate' : 'Activate', run: () => toggle.mutate(key) },
              confirmed({
                label: 'Revoke',
                title: `Revoke ${nameOf(key)}?`,
                consequence:
                  'It stops working at once, as does any OAuth client that is bound to it, and its open tasks are cancelled. This cannot be undone.',
                run: () => api.DELETE('/api/v1/orgs/{org}/keys/{key}', { params: paramsOf(key) }),
              }),
            ],
          }
        }
      />
    </Page>
  );
}
