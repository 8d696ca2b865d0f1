import { useOrg } from '../../shell/org';
import { Page } from '../../ui/layout';
import { UsageReport } from './UsageReport';

export function UsagePage() {
  const { path, can } = useOrg();
  return (
    <Page
      title="Usage"
      description="Portico's charge comes from your balance. Your providers bill the model cost. Days are UTC."
    >
      <UsageReport scope={path} groups={['source', 'agent', 'caller', 'model']} erasable={can.decide} />
    </Page>
  );
}
