import { Box, Group, Progress } from '@mantine/core';
import { Gauge } from 'lucide-react';
import { api } from '../../api/client';
import { useKeyName } from '../../api/keys';
import { useAll } from '../../api/queries';
import type { Schema } from '../../api/types';
import { useOrg } from '../../shell/org';
import { AgentLink } from '../../ui/AgentLink';
import { Badge } from '../../ui/badges';
import { CHARGE, MODEL_COST } from '../../ui/costs';
import { DataTable } from '../../ui/DataTable';
import { Section } from '../../ui/layout';
import { Money, Muted, Named } from '../../ui/values';

type Budget = Schema['Budget'];

const WARNING_PERCENT = 80;

const KINDS: Record<Schema['BudgetKind'], string> = { charge: CHARGE, provider_cost: MODEL_COST };

/** Rounded down, so that it never shows a mark that has not been reached. */
const percentOf = ({ spent_micros, limit_micros }: Budget) =>
  limit_micros === 0 ? 100 : Number((BigInt(spent_micros) * 100n) / BigInt(limit_micros));

/** A budget that refuses a step has run out, even if some of it is left. */
const hasRunOut = (budget: Budget) => percentOf(budget) >= 100 || budget.alerts_sent.includes(100);

function Standing({ budget }: { budget: Budget }) {
  if (hasRunOut(budget)) return <Badge tone="bad">Used up</Badge>;
  if (percentOf(budget) >= WARNING_PERCENT) return <Badge tone="warn">{WARNING_PERCENT}% reached</Badge>;
  return <Badge tone="good">Within budget</Badge>;
}

function Meter({ budget }: { budget: Budget }) {
  const percent = percentOf(budget);
  const color = hasRunOut(budget) ? 'bad' : percent >= WARNING_PERCENT ? 'warn' : 'first';
  return (
    <Group gap="xs" wrap="nowrap">
      <Box pos="relative" w={130}>
        <Progress aria-label="Used" value={Math.min(percent, 100)} color={`var(--chart-${color})`} />
        <Box pos="absolute" top={-3} bottom={-3} left={`${WARNING_PERCENT}%`} w={1} bg="var(--mantine-color-dimmed)" />
      </Box>
      <span style={{ whiteSpace: 'nowrap' }}>{percent}%</span>
    </Group>
  );
}

export function BudgetsTab() {
  const { path } = useOrg();
  const keyName = useKeyName();
  const budgets = useAll(
    ['budgets', path],
    (query) => api.GET('/api/v1/orgs/{org}/budgets', { params: { path, query } }),
    {
      refetchInterval: 15_000,
    },
  );
  return (
    <Section
      title="This UTC month"
      description={`Each budget is announced once at ${WARNING_PERCENT}%, which the bar marks, and once when it is used up.`}
    >
      <DataTable
        label="Budgets"
        list={{ ...budgets, data: budgets.data?.toSorted((a, b) => percentOf(b) - percentOf(a)) }}
        empty={{
          icon: Gauge,
          title: 'No budgets',
          text: "Give a key one on an agent's Integrate tab, or a partner one on the Issuers page.",
        }}
        columns={[
          {
            title: 'For',
            cell: ({ partner, key_id, key_name }) => (
              <Named detail={partner ? 'Partner' : 'API key'}>
                {partner?.name ?? keyName(key_id ?? '', key_name ?? '')}
              </Named>
            ),
          },
          {
            title: 'Agent',
            cell: ({ agent, agent_name }) =>
              agent ? <AgentLink slug={agent} name={agent_name ?? agent} /> : <Muted>All</Muted>,
          },
          { title: 'Limits', cell: ({ kind }) => KINDS[kind] },
          { title: 'Used', cell: (budget) => <Meter budget={budget} /> },
          { title: 'Status', cell: (budget) => <Standing budget={budget} /> },
          {
            title: 'Spent',
            micros: ({ spent_micros }) => spent_micros,
            note: ({ held_micros }) =>
              held_micros > 0 && (
                <>
                  <Money micros={held_micros} /> on hold
                </>
              ),
          },
          { title: 'Budget', micros: ({ limit_micros }) => limit_micros },
        ]}
      />
    </Section>
  );
}
