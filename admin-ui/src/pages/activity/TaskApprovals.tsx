import { useEffect } from 'react';
import { api } from '../../api/client';
import { LIVE_MS, useAll } from '../../api/queries';
import type { Schema } from '../../api/types';
import { useOrg } from '../../shell/org';
import { Table } from '../../ui/DataTable';
import { Section } from '../../ui/layout';
import { ApprovalCard } from '../approvals/ApprovalCard';
import { useApprovalColumns } from '../approvals/useApprovalColumns';
import { useShown } from '../approvals/useShown';
import { STATES } from './states';

/** What the task and its sub-agents asked an owner for: cards for what it has seen waiting, and rows for the rest. */
export function TaskApprovals({ task: { id, state, erased } }: { task: Schema['TaskDetail'] }) {
  const { path } = useOrg();
  const columns = useApprovalColumns();
  const { data: approvals = [], refetch } = useAll(
    ['task approvals', path, id],
    (page) => api.GET('/api/v1/orgs/{org}/approvals', { params: { path, query: { ...page, task_id: id } } }),
    { refetchInterval: STATES[state] === 'ended' ? false : LIVE_MS },
  );
  // A task's end closes its requests, and stops the polling that would have seen that.
  useEffect(() => void refetch(), [state, refetch]);
  const shown = useShown(approvals.filter(({ status }) => status === 'pending').reverse());
  if (approvals.length === 0) return null;

  const cards = erased ? [] : shown.cards;
  const closed = approvals.filter(({ id }) => !cards.some(({ approval }) => approval.id === id));
  return (
    <Section title="Approvals">
      {cards.map((card) => (
        <ApprovalCard key={card.approval.id} {...card} brief />
      ))}
      {closed.length > 0 && <Table label="Approvals" rows={closed} columns={columns} />}
    </Section>
  );
}
