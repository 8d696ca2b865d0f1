// What an organization's invitations and the platform's have in common.

import { MailOpen } from 'lucide-react';
import { baseUrl } from '../../api/client';
import { useAction, type List } from '../../api/queries';
import type { Schema } from '../../api/types';
import { capitalize } from '../../lib/text';
import { CopyField } from '../../ui/code';
import { DataTable } from '../../ui/DataTable';
import { Notice } from '../../ui/feedback';
import { Named, Time } from '../../ui/values';

type Invitation = Schema['Invitation'];

export function InvitationLink({ invitation: { email, token, role, mailed } }: { invitation: Invitation }) {
  const query = new URLSearchParams({ token: token ?? '' });
  return (
    <>
      {mailed ? (
        <Notice tone="good">This link is being mailed to {email}. It is shown here only once.</Notice>
      ) : (
        <Notice tone="warn">No email was sent. Pass this link on yourself: it is shown only once.</Notice>
      )}
      <CopyField
        label="Invitation link"
        hint={`It works only for ${email}.`}
        value={`${baseUrl}/#/${role ? 'invitation' : 'signup'}?${query.toString()}`}
      />
    </>
  );
}

export function InvitationTable({
  list,
  withdraw,
}: {
  list: List<Invitation>;
  withdraw: false | ((id: string) => Promise<unknown>);
}) {
  const action = useAction(async (id: string) => withdraw && withdraw(id), 'Invitation withdrawn');
  return (
    <DataTable
      label="Open invitations"
      list={list}
      empty={{ icon: MailOpen, title: 'No open invitations' }}
      columns={[
        { title: 'Email', cell: ({ email }) => <Named>{email}</Named> },
        { title: 'Role', cell: ({ role }) => capitalize(role ?? 'new customer') },
        { title: 'Expires', cell: ({ expires_at }) => <Time at={expires_at} /> },
      ]}
      actions={
        withdraw && {
          name: ({ email }) => `the invitation of ${email}`,
          items: ({ id }) => [{ label: 'Withdraw', danger: true, run: () => action.mutate(id) }],
        }
      }
    />
  );
}
