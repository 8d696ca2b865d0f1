import { Button } from '@mantine/core';
import { Link } from 'react-router';
import { useAgents, useBalance, usePendingApprovals } from '../../api/resources';
import { funds } from '../../lib/money';
import { count, plural } from '../../lib/text';
import { useOrg } from '../../shell/org';
import { ModelCost } from '../../ui/costs';
import { Loaded, Notice } from '../../ui/feedback';
import { Page, Section } from '../../ui/layout';
import { Facts, Money } from '../../ui/values';
import { LatestConversations } from '../activity/tables';
import { RunCharts } from '../stats/RunCharts';
import { lastDays } from '../usage/range';
import { modelCosts, sum, useUsage } from '../usage/rows';
import { SpendCharts } from '../usage/SpendCharts';
import { FirstSteps } from './FirstSteps';

function Waiting() {
  const { to } = useOrg();
  const pending = usePendingApprovals({ live: false }).data?.length;
  if (!pending) return null;
  const review = (
    <Button component={Link} to={to('guardrails')} variant="default">
      Review
    </Button>
  );
  return (
    <Notice tone="warn" action={review}>
      <strong>{plural(pending, 'action')}</strong> {pending === 1 ? 'is' : 'are'} waiting for approval.
    </Notice>
  );
}

function Overview() {
  const { path } = useOrg();
  const range = lastDays(30);
  const [balance, agents] = [useBalance().data, useAgents().data];
  return (
    <Loaded query={useUsage({ ...path, ...range }, 'day,source')}>
      {(rows) => (
        <>
          <Facts
            tiles
            of={{
              Balance: balance ? <Money micros={balance.balance_micros} format={funds} /> : '…',
              'Spend, last 30 days': <Money micros={sum(rows, 'cost_micros')} />,
              'Model cost, last 30 days': <ModelCost of={modelCosts(rows)} />,
              'Runs, last 30 days': count(sum(rows, 'runs')),
              Agents: agents ? count(agents.length) : '…',
            }}
          />
          {rows.length > 0 && <SpendCharts range={range} rows={rows} />}
          <RunCharts scope={range} />
        </>
      )}
    </Loaded>
  );
}

export function HomePage() {
  const { org, can, to } = useOrg();
  return (
    <Page title={org.name}>
      <Waiting />
      {can.manage && <FirstSteps />}
      <Overview />
      {can.converse && (
        <Section title="Latest conversations" actions={<Link to={to('activity')}>All activity</Link>}>
          <LatestConversations />
        </Section>
      )}
    </Page>
  );
}
