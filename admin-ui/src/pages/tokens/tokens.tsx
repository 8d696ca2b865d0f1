// What an organization's service tokens and the platform's have in common.

import { Plus, Terminal } from 'lucide-react';
import type { ReactNode } from 'react';
import type { List } from '../../api/queries';
import type { Schema } from '../../api/types';
import { useConfirmed } from '../../forms/confirm';
import { TextField } from '../../forms/fields';
import { Form } from '../../forms/Form';
import { capitalize } from '../../lib/text';
import { Status } from '../../ui/badges';
import { CopyField } from '../../ui/code';
import { DataTable } from '../../ui/DataTable';
import { DialogButton } from '../../ui/dialog';
import { Notice } from '../../ui/feedback';
import { Named, Time } from '../../ui/values';
import { ExpiryField, expiryTime } from '../organization/keyFields';

type Token = Schema['ServiceToken'];

function TokenShownOnce({ made }: { made: Token }) {
  return (
    <>
      <Notice tone="warn">Copy this token now. It is shown only once.</Notice>
      <CopyField
        label="Service token"
        value={made.token ?? ''}
        hint="Send it as a bearer token, or set PORTICO_TOKEN."
      />
    </>
  );
}

interface NewTokenProps<More> {
  /** The first values of the fields in `children`. */
  more: More;
  create: (body: More & { name: string; expires_at: string | null }) => Promise<Token>;
  children?: ReactNode;
}

export function NewTokenButton<More extends object>({ more, create, children }: NewTokenProps<More>) {
  return (
    <DialogButton label="New token" leftSection={<Plus />}>
      <Form
        initial={{ ...more, name: '', expires_at: '' }}
        submit={(values) => create({ ...values, expires_at: expiryTime(values.expires_at) })}
        label="Create token"
        result={(made) => <TokenShownOnce made={made} />}
      >
        <TextField
          name="name"
          label="Name"
          description="The audit log shows its changes under this name."
          data-autofocus
        />
        {children}
        <ExpiryField />
      </Form>
    </DialogButton>
  );
}

const hasExpired = ({ expires_at }: Token) => Boolean(expires_at && Date.parse(expires_at) <= Date.now());

export function TokenTable({ list, revoke }: { list: List<Token>; revoke: (id: string) => Promise<unknown> }) {
  const confirmed = useConfirmed();
  return (
    <DataTable
      label="Service tokens"
      list={list}
      empty={{ icon: Terminal, title: 'No service tokens yet', text: 'Make one for each script or pipeline.' }}
      columns={[
        { title: 'Name', cell: ({ name, hint }) => <Named detail={`pts_…${hint}`}>{name}</Named> },
        { title: 'Role', cell: ({ role }) => capitalize(role ?? 'platform admin') },
        { title: 'Made by', cell: ({ made_by }) => made_by },
        { title: 'Last used', cell: ({ last_used_at }) => <Time at={last_used_at} /> },
        { title: 'Created', cell: ({ created_at }) => <Time at={created_at} /> },
        {
          title: 'Expires',
          cell: (token) => (hasExpired(token) ? <Status of="expired" /> : <Time at={token.expires_at} />),
        },
      ]}
      actions={{
        name: ({ name }) => name,
        items: ({ id, name }) => [
          confirmed({
            label: 'Revoke',
            title: `Revoke ${name}?`,
            consequence: 'It stops working at once, as do the tokens that it made. This cannot be undone.',
            run: () => revoke(id),
          }),
        ],
      }}
    />
  );
}
