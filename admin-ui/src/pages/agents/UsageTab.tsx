import { useOrg } from '../../shell/org';
import { UsageReport } from '../usage/UsageReport';
import { useAgent } from './current';

export function UsageTab() {
  const { org, slug } = useAgent().path;
  const { can } = useOrg();
  return <UsageReport scope={{ org, agent: slug }} groups={['source', 'caller', 'model']} erasable={can.decide} />;
}
