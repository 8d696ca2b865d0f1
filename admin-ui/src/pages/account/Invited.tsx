import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { api } from '../../api/client';
import { hasStatus } from '../../api/errors';
import { useOne } from '../../api/queries';
import type { Schema } from '../../api/types';
import { Entry } from '../../shell/Entry';
import { Loaded, Notice } from '../../ui/feedback';

export type Invitation = Schema['InvitationPreview'];

const AS_ROLE: Record<Schema['Role'], string> = {
  owner: 'as an owner',
  admin: 'as an admin',
  member: 'as a member',
  finance: 'in the finance role',
};

export const invitedTo = ({ org_name, role }: Invitation) =>
  `You have been invited to ${role ? `join ${org_name} ${AS_ROLE[role]}` : 'Portico'}.`;

/** Looks an invitation up first, so that a dead link says so before anything is typed. */
export function Invited({ token, children }: { token: string; children: (invitation: Invitation) => ReactNode }) {
  // Never read again, since using it makes it a dead one.
  const query = useOne(['invitation', token], () => api.POST('/api/v1/invitations/preview', { body: { token } }), {
    staleTime: 'static',
    gcTime: 0,
  });
  if (query.data) return children(query.data);
  const isDead = hasStatus(query.error, 403);
  return (
    <Entry title={isDead ? 'This link no longer works' : 'Your invitation'} footer={<Link to="/">Go to Portico</Link>}>
      {isDead ? (
        <Notice tone="bad">
          The invitation has been used, was withdrawn or has expired. Ask whoever sent it for a new one.
        </Notice>
      ) : (
        <Loaded query={query}>{() => null}</Loaded>
      )}
    </Entry>
  );
}
