import { UserPlus, Users } from 'lucide-react';
import { api, dataOf } from '../../api/client';
import { usePages } from '../../api/queries';
import type { Schema } from '../../api/types';
import { useConfirmed } from '../../forms/confirm';
import { TextField } from '../../forms/fields';
import { Form } from '../../forms/Form';
import { capitalize } from '../../lib/text';
import { useOrg } from '../../shell/org';
import { Badge } from '../../ui/badges';
import { DataTable } from '../../ui/DataTable';
import { DialogButton, useDialog } from '../../ui/dialog';
import { Page, Section } from '../../ui/layout';
import { Named, Time } from '../../ui/values';
import { InvitationLink, InvitationTable } from './invitations';
import { RoleField } from './RoleField';
import { RoleForm } from './RoleForm';

function InviteForm() {
  const { path } = useOrg();
  const initial: Schema['NewInvitation'] = { email: '', role: 'member' };
  return (
    <Form
      initial={initial}
      submit={(body) => dataOf(api.POST('/api/v1/orgs/{org}/invitations', { params: { path }, body }))}
      label="Create invitation"
      result={(invitation) => <InvitationLink invitation={invitation} />}
    >
      <TextField name="email" label="Email" type="email" data-autofocus />
      <RoleField />
    </Form>
  );
}

function Members() {
  const { path, me, can } = useOrg();
  const [open, confirmed] = [useDialog(), useConfirmed()];
  const members = usePages(['members', path], (query) =>
    api.GET('/api/v1/orgs/{org}/members', { params: { path, query } }),
  );
  function actionsFor(member: Schema['Member']) {
    const { user_id, email, role } = member;
    if (role === 'owner' && !can.own) return [];
    const params = { path: { ...path, user: user_id } };
    return [
      can.manageTrust && { label: 'Change role', run: () => open(`Role of ${email}`, <RoleForm member={member} />) },
      user_id !== me.id &&
        confirmed({
          label: 'Remove',
          title: `Remove ${email}?`,
          consequence: 'They lose access at once, and the open invitations that they made are withdrawn.',
          run: () => api.DELETE('/api/v1/orgs/{org}/members/{user}', { params }),
        }),
    ];
  }
  return (
    <DataTable
      label="Members"
      list={members}
      empty={{ icon: Users, title: 'No members' }}
      columns={[
        {
          title: 'Email',
          cell: ({ email, user_id, by_support }) => (
            <Named detail={by_support && 'Ends with support access, unless an owner or admin sets their role'}>
              {email} {user_id === me.id && <Badge>You</Badge>}
            </Named>
          ),
        },
        { title: 'Role', cell: ({ role }) => capitalize(role) },
        { title: 'Joined', cell: ({ joined_at }) => <Time at={joined_at} /> },
      ]}
      actions={can.manage && { name: ({ email }) => email, items: actionsFor }}
    />
  );
}

export function MembersPage() {
  const { path, can } = useOrg();
  const invitations = usePages(['invitations', path], (query) =>
    api.GET('/api/v1/orgs/{org}/invitations', { params: { path, query } }),
  );
  const withdraw = (invitation: string) =>
    api.DELETE('/api/v1/orgs/{org}/invitations/{invitation}', { params: { path: { ...path, invitation } } });
  const invite = can.manage && (
    <DialogButton label="Invite" title="Invite someone" leftSection={<UserPlus />}>
      <InviteForm />
    </DialogButton>
  );
  return (
    <Page title="Members" description="The people who can open this organization." actions={invite}>
      <Members />
      <Section title="Open invitations">
        <InvitationTable list={invitations} withdraw={can.manage && withdraw} />
      </Section>
    </Page>
  );
}
