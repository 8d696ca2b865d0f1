import { Navigate, Outlet, useParams } from 'react-router';
import { useAgents } from '../../api/resources';
import type { Agent } from '../../api/types';
import { NotFound } from '../../shell/guards';
import { useOrg } from '../../shell/org';
import { Loaded, Loading } from '../../ui/feedback';
import { Page, RouteTabs } from '../../ui/layout';
import { Activity } from '../activity/ActivityPage';
import { ExposureBadge, HealthBadge, OAuthTroubleBadge } from './badges';
import { AgentContext, useAgent } from './current';

export const FirstTab = () => <Navigate to={useOrg().can.readSettings ? 'integrate' : 'usage'} replace />;

export const ActivityTab = () => <Activity agent={useAgent().agent.slug} />;

function AgentFrame({ agent }: { agent: Agent }) {
  const { can, to } = useOrg();
  const tab = (label: string) => ({ label, to: to(`agents/${agent.slug}/${label.toLowerCase()}`) });
  const tabs = [
    can.readSettings && tab('Integrate'),
    can.converse && tab('Chat'),
    can.converse && tab('Activity'),
    tab('Usage'),
    can.readSettings && tab('Guardrails'),
    can.readSettings && tab('Revisions'),
    can.readSettings && tab('Settings'),
  ];
  const badges = can.readSettings && (
    <>
      <ExposureBadge agent={agent} />
      <HealthBadge agent={agent} />
      <OAuthTroubleBadge agent={agent} />
    </>
  );
  return (
    <Page
      title={agent.name}
      description={agent.description}
      badges={badges}
      back={{ to: to('agents'), label: 'Agents' }}
    >
      <RouteTabs label="Agent" tabs={tabs} />
      <AgentContext value={agent}>
        <Outlet />
      </AgentContext>
    </Page>
  );
}

export function AgentPage() {
  const { slug } = useParams();
  // From the list, because the finance role may read that but not one agent.
  const agents = useAgents();
  return (
    <Loaded query={agents}>
      {(all) => {
        const agent = all.find((one) => one.slug === slug);
        return agent ? <AgentFrame key={slug} agent={agent} /> : agents.isFetching ? <Loading /> : <NotFound />;
      }}
    </Loaded>
  );
}
