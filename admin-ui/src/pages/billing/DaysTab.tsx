import { Group } from '@mantine/core';
import { ReceiptText } from 'lucide-react';
import { Link } from 'react-router';
import { api, inJson } from '../../api/client';
import { usePages } from '../../api/queries';
import type { Schema } from '../../api/types';
import { longDay } from '../../lib/dates';
import { exactMoney } from '../../lib/money';
import { count } from '../../lib/text';
import { DataTable } from '../../ui/DataTable';
import { ExportMenu } from '../../ui/ExportMenu';
import { BACKWARDS } from '../usage/RangePicker';
import { useBooks } from './books';
import { usePeriod } from './period';

const DAYS = '/api/v1/orgs/{org}/ledger/days';

type Day = Schema['LedgerDay'];

const amounts = (title: string, micros: (day: Day) => number) => ({
  title,
  numeric: true,
  cell: (day: Day) => exactMoney(micros(day)),
});

export function DaysTab() {
  const { path } = useBooks();
  const { period, picker, isBackwards } = usePeriod();
  const days = usePages(
    ['ledger-days', path, period],
    (page) => inJson(api.GET(DAYS, { params: { path, query: { ...page, ...period } } })),
    { limit: 31 },
  );
  const file = {
    label: 'CSV',
    detail: 'Every day of the period',
    name: ['ledger-days', period.from, period.to],
    load: () => api.GET(DAYS, { params: { path, query: { ...period, format: 'csv' } }, parseAs: 'blob' }),
  };
  return (
    <>
      <Group gap="xs" justify="space-between">
        <Group gap="xs">{picker}</Group>
        <ExportMenu files={[file]} />
      </Group>
      {isBackwards ? (
        BACKWARDS
      ) : (
        <DataTable
          label="Ledger by day"
          list={days}
          empty={{ icon: ReceiptText, title: 'No entries' }}
          columns={[
            { title: 'Day (UTC)', cell: ({ day }) => <Link to={`..?from=${day}&to=${day}`}>{longDay(day)}</Link> },
            { title: 'Runs', numeric: true, cell: ({ runs }) => count(runs) },
            amounts('Charges', (day) => -day.spend_micros),
            amounts('Credits', (day) => day.credits_micros),
            amounts('Corrections', (day) => day.corrections_micros),
            amounts('Closing balance', (day) => day.closing_balance_micros),
          ]}
        />
      )}
    </>
  );
}
