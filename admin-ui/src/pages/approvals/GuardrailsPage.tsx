import { Outlet } from 'react-router';
import { useOrg } from '../../shell/org';
import { Page, RouteTabs } from '../../ui/layout';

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
