import { Anchor } from '@mantine/core';
import type { Schema } from '../../api/types';
import { useToolLabel } from '../../messages/useToolLabel';
import { AgentLink } from '../../ui/AgentLink';
import { SourceBadge, Status } from '../../ui/badges';
import type { Column } from '../../ui/DataTable';
import { useDialog } from '../../ui/dialog';
import { Named, Time } from '../../ui/values';
import { ApprovalDetails, neverRan } from './ApprovalDetails';
import { toolName } from './toolName';

export function useApprovalColumns(): Column<Schema['Approval']>[] {
  const open = useDialog();
  const labelOf = useToolLabel();
  return [
    {
      title: 'Tool',
      cell(approval) {
        const label = labelOf(toolName(approval));
        return (
          <Named detail={approval.reason}>
            <Anchor
              component="button"
              inherit
              ta="left"
              onClick={() => open(label, <ApprovalDetails approval={approval} />)}
            >
              {label}
            </Anchor>
          </Named>
        );
      },
    },
    { title: 'Agent', cell: ({ agent, agent_name }) => <AgentLink slug={agent} name={agent_name} tab="guardrails" /> },
    { title: 'Source', cell: ({ source }) => <SourceBadge source={source} via /> },
    {
      title: 'Status',
      cell: (approval) => (
        <Named detail={neverRan(approval) && 'Approved, but never ran'}>
          <Status of={approval.status} />
        </Named>
      ),
    },
    { title: 'Decided by', cell: ({ decided_by }) => decided_by },
    { title: 'Requested', cell: ({ created_at }) => <Time at={created_at} /> },
  ];
}
