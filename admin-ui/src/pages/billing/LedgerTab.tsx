import { Group } from '@mantine/core';
import { ReceiptText } from 'lucide-react';
import { Link } from 'react-router';
import { api, inJson } from '../../api/client';
import { usePages } from '../../api/queries';
import type { Schema } from '../../api/types';
import { utcTime } from '../../lib/dates';
import { exactMoney } from '../../lib/money';
import { choices, keyOf } from '../../lib/text';
import { useFilters } from '../../lib/useFilters';
import { Badge } from '../../ui/badges';
import { DataTable } from '../../ui/DataTable';
import { ExportMenu } from '../../ui/ExportMenu';
import { SelectFilter } from '../../ui/filters';
import { BACKWARDS } from '../usage/RangePicker';
import { useBooks } from './books';
import { usePeriod } from './period';

const KINDS: Record<Schema['LedgerKind'], string> = {
  charge: 'Charge',
  credit: 'Credit',
  correction: 'Correction',
  starter: 'Starter credit',
};

function Reference({ entry: { task_id, reference } }: { entry: Schema['LedgerEntry'] }) {
  const { taskAddress } = useBooks();
  if (!task_id) return reference;
  const name = `Task ${task_id.slice(-8)}`;
  return taskAddress ? <Link to={taskAddress(task_id)}>{name}</Link> : name;
}

export function LedgerTab() {
  const { path } = useBooks();
  const { period, picker, isBackwards } = usePeriod();
  const [filters, setFilters] = useFilters<'kind'>();
  const kind = keyOf(KINDS, filters.kind);
  const query = { ...period, kind };
  const entries = usePages(['ledger', path, query], (page) =>
    inJson(api.GET('/api/v1/orgs/{org}/ledger', { params: { path, query: { ...page, ...query } } })),
  );
  const file = {
    label: 'CSV',
    detail: 'Every entry that matches, oldest first',
    name: ['ledger', kind, period.from, period.to],
    load: () =>
      api.GET('/api/v1/orgs/{org}/ledger', { params: { path, query: { ...query, format: 'csv' } }, parseAs: 'blob' }),
  };
  return (
    <>
      <Group gap="xs" justify="space-between">
        <Group gap="xs">
          {picker}
          <SelectFilter
            label="Kind"
            all="All entries"
            options={choices(KINDS)}
            value={kind}
            onChange={(kind) => setFilters({ kind })}
          />
        </Group>
        <ExportMenu files={[file]} />
      </Group>
      {isBackwards ? (
        BACKWARDS
      ) : (
        <DataTable
          label="Ledger"
          list={entries}
          empty={{ icon: ReceiptText, title: 'No entries' }}
          columns={[
            { title: 'Time (UTC)', cell: ({ created_at }) => utcTime(created_at) },
            {
              title: 'Kind',
              cell: ({ kind }) => (
                <Badge tone={kind === 'charge' ? 'neutral' : kind === 'correction' ? 'warn' : 'good'}>
                  {KINDS[kind]}
                </Badge>
              ),
            },
            { title: 'Reference', cell: (entry) => <Reference entry={entry} /> },
            { title: 'Amount', numeric: true, cell: ({ amount_micros }) => exactMoney(amount_micros) },
            {
              title: 'Balance',
              numeric: true,
              cell: ({ balance_micros }) => balance_micros != null && exactMoney(balance_micros),
            },
          ]}
        />
      )}
    </>
  );
}
