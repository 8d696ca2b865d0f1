import { Anchor, Group } from '@mantine/core';
import { History } from 'lucide-react';
import { api } from '../../api/client';
import { usePages } from '../../api/queries';
import { useAgentOptions } from '../../api/resources';
import type { Schema } from '../../api/types';
import { choices, keyOf } from '../../lib/text';
import { useFilters } from '../../lib/useFilters';
import { useOrg } from '../../shell/org';
import { AgentLink } from '../../ui/AgentLink';
import { SourceBadge, Status } from '../../ui/badges';
import { DataTable } from '../../ui/DataTable';
import { useDialog } from '../../ui/dialog';
import { SelectFilter } from '../../ui/filters';
import { Named, Time } from '../../ui/values';
import { ApprovalDetails, neverRan } from './ApprovalDetails';
import { toolName } from './toolName';

const STATUSES: Record<Schema['ApprovalStatus'], string> = {
  pending: 'Pending',
  approved: 'Approved',
  rejected: 'Rejected',
  withdrawn: 'Withdrawn',
  expired: 'Expired',
};

export function HistoryTab() {
  const { path } = useOrg();
  const [open, agents] = [useDialog(), useAgentOptions()];
  const [filters, setFilters] = useFilters<'status' | 'agent'>();
  const filter = { agent: filters.agent, status: keyOf(STATUSES, filters.status) };
  const approvals = usePages(['approvals', path, filter], (page) =>
    api.GET('/api/v1/orgs/{org}/approvals', { params: { path, query: { ...page, ...filter } } }),
  );
  return (
    <>
      <Group gap="xs">
        <SelectFilter
          label="Status"
          all="Any status"
          options={choices(STATUSES)}
          value={filter.status}
          onChange={(status) => setFilters({ status })}
        />
        <SelectFilter
          label="Agent"
          all="All agents"
          options={agents}
          value={filter.agent}
          onChange={(agent) => setFilters({ agent })}
        />
      </Group>
      <DataTable
        label="Approval requests"
        list={approvals}
        empty={{ icon: History, title: 'No requests' }}
        columns={[
          {
            title: 'Tool',
            cell: (approval) => (
              <Named detail={approval.reason}>
                <Anchor
                  component="button"
                  inherit
                  ta="left"
                  onClick={() => open(toolName(approval), <ApprovalDetails approval={approval} />)}
                >
                  {toolName(approval)}
                </Anchor>
              </Named>
            ),
          },
          { title: 'Agent', cell: ({ agent }) => <AgentLink slug={agent} tab="guardrails" /> },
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
        ]}
      />
    </>
  );
}
