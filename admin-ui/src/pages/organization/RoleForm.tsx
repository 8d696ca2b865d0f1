import { api } from '../../api/client';
import { useAll } from '../../api/queries';
import type { Schema } from '../../api/types';
import { EditForm } from '../../forms/EditForm';
import { plural } from '../../lib/text';
import { useOrg } from '../../shell/org';
import { Notice } from '../../ui/feedback';
import { RoleField } from './RoleField';

type Role = Schema['Role'];

const mayInvite = (inviter: Role, role?: Role | null) =>
  inviter === 'owner' || (inviter === 'admin' && role !== 'owner');

/** The member's open invitations that the new role could not have made. */
function Withdrawals({ user, role }: { user: string; role: Role }) {
  const { path } = useOrg();
  const invitations = useAll(['all-invitations', path], (query) =>
    api.GET('/api/v1/orgs/{org}/invitations', { params: { path, query } }),
  ).data;
  const lost = invitations?.filter((one) => one.invited_by === user && !mayInvite(role, one.role)) ?? [];
  return (
    lost.length > 0 && (
      <Notice tone="warn">
        This withdraws {plural(lost.length, 'open invitation')} that they made:{' '}
        {lost.map(({ email }) => email).join(', ')}.
      </Notice>
    )
  );
}

const roleOf = ({ role }: { role: Role }) => ({ role });

export function RoleForm({ member }: { member: Schema['Member'] }) {
  const params = { path: { ...useOrg().path, user: member.user_id } };
  return (
    <EditForm
      stored={member}
      valuesOf={roleOf}
      bodyOf={roleOf}
      read={() => api.GET('/api/v1/orgs/{org}/members/{user}', { params })}
      write={({ whole: body, headers }) => api.PATCH('/api/v1/orgs/{org}/members/{user}', { params, body, headers })}
      // Setting any role makes the membership outlast support access.
      savesUnchanged={member.by_support}
      success="Role changed"
      gone="Not saved: they are no longer a member."
    >
      {({ role }) => (
        <>
          <RoleField />
          {role !== member.role && <Withdrawals user={member.user_id} role={role} />}
        </>
      )}
    </EditForm>
  );
}
