import { Link } from 'react-router';
import { api } from '../../api/client';
import { toast } from '../../api/queries';
import type { Schema } from '../../api/types';
import { ConfirmButton } from '../../forms/confirm';
import { useOrg } from '../../shell/org';
import { Caller } from '../../ui/Caller';

interface Props {
  /** A task or a conversation. */
  of: Schema['CallerDetails'] & { caller: string };
}

const ACCESS: Record<Schema['CallerKind'], string> = {
  key: 'The key still works, under the name "Erased".',
  member:
    'A member stays a member, and is named again if they chat again. Their calls through OAuth clients are erased too, and their consents revoked.',
  jwt: 'A provisioned user is no longer provisioned. One who is let in again is named again.',
  oauth: 'It covers each OAuth client that this member has used, and revokes those consents. They stay a member.',
};

/** Leads to the caller's tasks and conversations. */
export function CallerLink({ of }: Props) {
  return (
    <Link to={useOrg().to(`activity?caller=${of.caller}`)}>
      <Caller of={of} />
    </Link>
  );
}

export function EraseCaller({ of: { caller, caller_name, caller_kind } }: Props) {
  const { path, can } = useOrg();
  async function erase() {
    const { response } = await api.POST('/api/v1/orgs/{org}/callers/{caller}/erase', {
      params: { path: { ...path, caller } },
    });
    toast(response.status === 202 ? 'The name is erased, and the content soon will be' : 'Caller erased');
  }
  return (
    can.decide && (
      <ConfirmButton
        label="Erase this caller"
        title={`Erase ${caller_name}?`}
        consequence={[
          "This erases the caller's name and what was said in all of its tasks, with every agent: messages, answers, tool calls, files and approval arguments. Its open tasks are cancelled. This cannot be undone.",
          `Its usage and charges stay, as do each task's IDs, state, reason and times, and who decided its approvals. ${ACCESS[caller_kind]}`,
        ]}
        run={erase}
      />
    )
  );
}
