import { Button, Group, NativeSelect } from '@mantine/core';
import { Printer } from 'lucide-react';
import { api, inJson } from '../../api/client';
import { useOne } from '../../api/queries';
import type { Schema } from '../../api/types';
import { longDay, longMonth, monthOf, monthsBetween, utcDay } from '../../lib/dates';
import { exactMoney } from '../../lib/money';
import { plural } from '../../lib/text';
import { useFilters } from '../../lib/useFilters';
import { Badge, SOURCE_NAMES } from '../../ui/badges';
import { Table } from '../../ui/DataTable';
import { ExportMenu } from '../../ui/ExportMenu';
import { Loaded } from '../../ui/feedback';
import { Section } from '../../ui/layout';
import { wholeMonth } from '../usage/range';
import { usageFiles } from '../usage/rows';
import { useBooks } from './books';

function linesOf(statement: Schema['Statement']): { name: string; micros: number; total?: boolean }[] {
  return [
    { name: 'Opening balance', micros: statement.opening_balance_micros, total: true },
    { name: 'Credits', micros: statement.credits_micros },
    { name: 'Corrections', micros: statement.corrections_micros },
    ...statement.spend_by_source.map(({ source, runs, cost_micros }) => ({
      name: `${SOURCE_NAMES[source]} spend, ${plural(runs, 'run')}`,
      micros: -cost_micros,
    })),
    {
      name: statement.final ? 'Closing balance' : 'Closing balance so far',
      micros: statement.closing_balance_micros,
      total: true,
    },
  ];
}

function Statement({ month }: { month: string }) {
  const { org } = useBooks();
  const path = { org: org.id, month };
  const statement = useOne(['statement', path], () =>
    inJson(api.GET('/api/v1/orgs/{org}/statements/{month}', { params: { path } })),
  );
  const { from, to } = wholeMonth(month);
  const bold = (text: string, total?: boolean) => (total ? <strong>{text}</strong> : text);
  return (
    <Loaded query={statement}>
      {(data) => (
        <Section
          title={`Statement for ${longMonth(month)}`}
          description={`${org.name} · ${longDay(from)} to ${longDay(to)}, UTC`}
          actions={data.final ? <Badge tone="good">Final</Badge> : <Badge tone="warn">Month in progress</Badge>}
        >
          <Table
            label="Statement"
            rows={linesOf(data)}
            columns={[
              { title: 'Item', cell: ({ name, total }) => bold(name, total) },
              { title: 'Amount (USD)', numeric: true, cell: ({ micros, total }) => bold(exactMoney(micros), total) },
            ]}
          />
        </Section>
      )}
    </Loaded>
  );
}

export function StatementTab() {
  const { org, path } = useBooks();
  const [filters, setFilters] = useFilters<'month'>();
  const now = monthOf(utcDay());
  const months = [now, ...monthsBetween(monthOf(org.created_at), now).reverse().slice(1)];
  const month = months.find((one) => one === filters.month) ?? now;
  const file = {
    label: 'Statement',
    detail: "Each balance, credit, correction and day's spend",
    name: ['statement', month],
    load: () =>
      api.GET('/api/v1/orgs/{org}/statements/{month}', {
        params: { path: { ...path, month }, query: { format: 'csv' } },
        parseAs: 'blob',
      }),
  };
  return (
    <>
      <Group gap="xs" data-screen-only>
        <NativeSelect
          aria-label="Month"
          mr="auto"
          data={months.map((value) => ({ value, label: longMonth(value) }))}
          value={month}
          onChange={(event) => setFilters({ month: event.target.value })}
        />
        <Button variant="default" leftSection={<Printer />} onClick={() => print()}>
          Print
        </Button>
        <ExportMenu files={[file, ...usageFiles({ ...path, ...wholeMonth(month) })]} />
      </Group>
      <Statement month={month} />
    </>
  );
}
