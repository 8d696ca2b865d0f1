import { Button, Group } from '@mantine/core';
import { Bot, Plus } from 'lucide-react';
import { Link } from 'react-router';
import { useAgents } from '../../api/resources';
import type { Agent } from '../../api/types';
import { useOrg } from '../../shell/org';
import { DataTable } from '../../ui/DataTable';
import { Page } from '../../ui/layout';
import { Muted, Named, Time } from '../../ui/values';
import { ExposureBadge, HealthBadge, OAuthTroubleBadge } from './badges';
import { RUNTIMES } from './settings/runtime';

function Runtime({ agent: { runtime } }: { agent: Agent }) {
  const detail = runtime.kind === 'llm' ? runtime.model : runtime.kind === 'acp' && runtime.command;
  return (
    <span>
      {RUNTIMES[runtime.kind].label} {detail && <Muted>· {detail}</Muted>}
    </span>
  );
}

export function AgentsPage() {
  const { can, to } = useOrg();
  const add = can.manage && (
    <Button component={Link} to={to('agents/new')} leftSection={<Plus />}>
      New agent
    </Button>
  );
  return (
    <Page title="Agents" description="Each agent has its own A2A endpoint, keys and limits." actions={add}>
      <DataTable
        label="Agents"
        list={useAgents()}
        empty={{
          icon: Bot,
          title: 'No agents yet',
          text: 'Run a model with your tools, or put Portico in front of an agent that you already have.',
        }}
        columns={[
          {
            title: 'Name',
            cell: ({ slug, name, description }) => (
              <Named detail={description}>
                <Link to={to(`agents/${slug}`)}>{name}</Link>
              </Named>
            ),
          },
          can.readSettings && { title: 'Runtime', cell: (agent) => <Runtime agent={agent} /> },
          can.readSettings && {
            title: 'Status',
            cell: (agent) => (
              <Group gap={6}>
                <ExposureBadge agent={agent} />
                <HealthBadge agent={agent} />
                <OAuthTroubleBadge agent={agent} />
              </Group>
            ),
          },
          can.readSettings && { title: 'Created', cell: ({ created_at }) => <Time at={created_at} /> },
        ]}
      />
    </Page>
  );
}
