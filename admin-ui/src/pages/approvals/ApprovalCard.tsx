import { Group, Stack, Text } from '@mantine/core';
import { useMutation } from '@tanstack/react-query';
import { Link } from 'react-router';
import { api } from '../../api/client';
import { refresh, toast, useOne } from '../../api/queries';
import type { Schema } from '../../api/types';
import { json } from '../../lib/json';
import { orNull } from '../../lib/text';
import { useToolLabel } from '../../messages/useToolLabel';
import { useOrg } from '../../shell/org';
import { AgentLink } from '../../ui/AgentLink';
import { SourceBadge, Status } from '../../ui/badges';
import { Caller } from '../../ui/Caller';
import { CopyField } from '../../ui/code';
import { CARD } from '../../ui/layout';
import { Facts, Muted, Time } from '../../ui/values';
import { DecisionControls } from './DecisionControls';
import { toolName } from './toolName';

interface Props {
  approval: Schema['Approval'];
  onDecided?: () => void;
  /** Whether it has stopped waiting since it was loaded. */
  settled?: boolean;
}

function Outcome({ approval }: Props) {
  const path = { ...useOrg().path, approval: approval.id };
  const latest = useOne(['approval', path], () =>
    api.GET('/api/v1/orgs/{org}/approvals/{approval}', { params: { path } }),
  ).data;
  if (!latest || latest.status === 'pending') return <Muted>No longer waiting</Muted>;
  return (
    <span>
      <Status of={latest.status} /> {latest.decided_by && <Muted>Decided by {latest.decided_by}</Muted>}
    </span>
  );
}

function Decision({ approval, onDecided, settled }: Props) {
  const path = { ...useOrg().path, approval: approval.id };
  const tool = useToolLabel()(toolName(approval));
  const decide = useMutation({
    mutationFn: (body: Schema['Decision']) =>
      api.POST('/api/v1/orgs/{org}/approvals/{approval}/decision', { params: { path }, body }),
    onSuccess: (_, { approved }) => {
      toast(`${approved ? 'Approved' : 'Rejected'} ${tool}`);
      onDecided?.();
      return refresh();
    },
  });
  return (
    <DecisionControls
      busy={decide.isPending || decide.isSuccess}
      outcome={settled && <Outcome approval={approval} />}
      error={decide.error?.message}
      onDecide={(approved, reason) => decide.mutate({ approved, reason: orNull(reason) })}
    />
  );
}

/** A call that waits for an owner. `brief` leaves out what the page around it already says. */
export function ApprovalCard({ approval, onDecided, settled, brief }: Props & { brief?: boolean }) {
  const { can, to } = useOrg();
  const tool = useToolLabel()(toolName(approval));
  return (
    <Stack component="article" aria-label={`Request to run ${tool}`} className={CARD}>
      <Group gap="4px 10px">
        <Text fw={600} ff="monospace" miw={0} style={{ overflowWrap: 'anywhere' }}>
          {tool}
        </Text>
        <SourceBadge source={approval.source} via />
        <Text c="dimmed" ml="auto">
          <Time at={approval.created_at} />
        </Text>
      </Group>
      {!brief && (
        <Facts
          of={{
            Agent: <AgentLink slug={approval.agent} name={approval.agent_name} tab="guardrails" />,
            Caller: <Caller of={approval} />,
            Task: <Link to={to(`activity/tasks/${approval.task_id}`)}>See what led to it</Link>,
          }}
        />
      )}
      <CopyField label="Arguments" value={json(approval.arguments)} />
      {can.decide ? (
        <Decision approval={approval} onDecided={onDecided} settled={settled} />
      ) : settled ? (
        <Outcome approval={approval} />
      ) : (
        <Muted>Waiting for an owner or admin to decide.</Muted>
      )}
    </Stack>
  );
}
