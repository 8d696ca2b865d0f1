import { VisuallyHidden } from '@mantine/core';
import { ShieldCheck } from 'lucide-react';
import { Outlet } from 'react-router';
import { usePendingApprovals } from '../../api/resources';
import { plural } from '../../lib/text';
import { useOrg } from '../../shell/org';
import { Empty, Loaded } from '../../ui/feedback';
import { Page, RouteTabs } from '../../ui/layout';
import { ApprovalCard } from './ApprovalCard';

export function QueueTab() {
  return (
    <Loaded query={usePendingApprovals({ live: true })}>
      {(approvals) => (
        <>
          <VisuallyHidden role="status">{plural(approvals.length, 'request')} waiting</VisuallyHidden>
          {/* Oldest first, so that a new request never slides under the pointer. */}
          {approvals.toReversed().map((approval) => (
            <ApprovalCard key={approval.id} approval={approval} />
          ))}
          {approvals.length === 0 && (
            <Empty
              icon={ShieldCheck}
              title="Nothing is waiting"
              text="Requests appear here as they arrive. Choose which tools need approval on an agent's Guardrails tab."
            />
          )}
        </>
      )}
    </Loaded>
  );
}

export function GuardrailsPage() {
  const { can, to } = useOrg();
  const tabs = [
    { to: to('guardrails'), label: 'Queue' },
    { to: to('guardrails/history'), label: 'History' },
    can.manageTrust && { to: to('guardrails/notifications'), label: 'Notifications' },
  ];
  return (
    <Page
      title="Guardrails"
      description="Gated actions wait here. After your decision, the agent carries on when its caller asks again."
    >
      <RouteTabs label="Guardrails" tabs={tabs} />
      <Outlet />
    </Page>
  );
}
