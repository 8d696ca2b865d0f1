import { Group } from '@mantine/core';
import { History } from 'lucide-react';
import { api } from '../../api/client';
import { usePages } from '../../api/queries';
import { useAgentOptions } from '../../api/resources';
import type { Schema } from '../../api/types';
import { choices, keyOf } from '../../lib/text';
import { useFilters } from '../../lib/useFilters';
import { useOrg } from '../../shell/org';
import { DataTable } from '../../ui/DataTable';
import { SelectFilter } from '../../ui/filters';
import { useApprovalColumns } from './useApprovalColumns';

const STATUSES: Record<Schema['ApprovalStatus'], string> = {
  pending: 'Pending',
  approved: 'Approved',
  rejected: 'Rejected',
  withdrawn: 'Withdrawn',
  expired: 'Expired',
};

export function HistoryTab() {
  const { path } = useOrg();
  const columns = useApprovalColumns();
  const agents = useAgentOptions();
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
        columns={columns}
      />
    </>
  );
}
