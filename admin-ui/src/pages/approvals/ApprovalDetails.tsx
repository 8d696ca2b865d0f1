import { Stack } from '@mantine/core';
import { Link } from 'react-router';
import { api } from '../../api/client';
import { useOptional } from '../../api/queries';
import type { Schema } from '../../api/types';
import { json } from '../../lib/json';
import { useOrg } from '../../shell/org';
import { Status } from '../../ui/badges';
import { Caller } from '../../ui/Caller';
import { CopyField } from '../../ui/code';
import { Notice } from '../../ui/feedback';
import { Facts, Time } from '../../ui/values';

/** A rejection is final, so one that has a decider and ended in another way had been approved. */
export const neverRan = ({ status, decided_by }: Schema['Approval']) =>
  Boolean(decided_by) && (status === 'expired' || status === 'withdrawn');

/** An approval outlasts its task, and only the task says whether the arguments were erased. */
export function ApprovalDetails({ approval }: { approval: Schema['Approval'] }) {
  const { org, to } = useOrg();
  const { status, decided_by, decided_at, reason } = approval;
  const path = { org: org.id, task: approval.task_id };
  const task = useOptional(['task', path], () => api.GET('/api/v1/orgs/{org}/tasks/{task}', { params: { path } })).data;
  return (
    <Stack>
      {neverRan(approval) && (
        <Notice tone="warn">
          This call was approved, but never ran: its task {status === 'expired' ? 'expired' : 'ended'} before the caller
          carried on.
        </Notice>
      )}
      <Facts
        of={{
          Status: <Status of={status} />,
          Caller: <Caller of={approval} />,
          'Decided by': decided_by,
          Decided: decided_at && <Time at={decided_at} />,
          Reason: reason,
          Task: task && <Link to={to(`activity/tasks/${task.id}`)}>See what led to it</Link>,
        }}
      />
      {task === null ? (
        <Notice>Its conversation was deleted, with its task and these arguments.</Notice>
      ) : task?.erased ? (
        <Notice>Its arguments have been erased.</Notice>
      ) : (
        <CopyField label="Arguments" value={json(approval.arguments)} />
      )}
    </Stack>
  );
}
