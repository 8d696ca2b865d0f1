// What an organization's service tokens and the platform's have in common.

import { Terminal } from 'lucide-react';
import type { List } from '../../api/queries';
import type { Schema } from '../../api/types';
import { useConfirmed } from '../../forms/confirm';
import { capitalize } from '../../lib/text';
import { Status } from '../../ui/badges';
import { CopyField } from '../../ui/code';
import { DataTable } from '../../ui/DataTable';
import { Notice } from '../../ui/feedback';
import { Named, Time } from '../../ui/values';

type Token = Schema['ServiceToken'];

export function TokenShownOnce({ made }: { made: Token }) {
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
