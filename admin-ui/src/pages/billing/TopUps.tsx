import { CreditCard } from 'lucide-react';
import type { ReactNode } from 'react';
import { api } from '../../api/client';
import { usePages, type List } from '../../api/queries';
import type { Schema } from '../../api/types';
import { utcTime } from '../../lib/dates';
import { Badge, type Tone } from '../../ui/badges';
import { DataTable } from '../../ui/DataTable';
import { Named } from '../../ui/values';
import { useBooks } from './books';

type TopUp = Schema['TopUp'];

export const TOP_UP_STATUSES: Record<Schema['TopUpStatus'], { label: string; tone: Tone }> = {
  open: { label: 'Not finished', tone: 'neutral' },
  processing: { label: 'Processing', tone: 'accent' },
  paid: { label: 'Paid', tone: 'good' },
  expired: { label: 'Expired', tone: 'neutral' },
  failed: { label: 'Failed', tone: 'bad' },
  not_credited: { label: 'Not credited', tone: 'bad' },
};

/** `orgOf` is for a list across organizations. */
export function TopUpTable({ list, orgOf }: { list: List<TopUp>; orgOf?: (id: string) => ReactNode }) {
  return (
    <DataTable
      label="Top-ups"
      list={list}
      empty={{ icon: CreditCard, title: 'No top-ups' }}
      columns={[
        {
          title: 'Started (UTC)',
          cell: (topUp) => (
            <Named detail={<span title={topUp.session_id}>{topUp.payment_intent}</span>}>
              {utcTime(topUp.created_at)}
            </Named>
          ),
        },
        orgOf !== undefined && { title: 'Organization', cell: ({ org_id }) => orgOf(org_id) },
        {
          title: 'Status',
          cell: ({ status }) => <Badge tone={TOP_UP_STATUSES[status].tone}>{TOP_UP_STATUSES[status].label}</Badge>,
        },
        { title: 'Amount', micros: (topUp) => topUp.paid_micros || topUp.amount_micros },
        { title: 'Refunded', micros: (topUp) => topUp.refunded_micros || null },
        { title: 'Disputed', micros: (topUp) => topUp.disputed_micros || null },
        { title: 'Taken back', micros: (topUp) => topUp.taken_back_micros || null },
        { title: 'Unrecovered', micros: (topUp) => topUp.unrecovered_micros || null },
      ]}
    />
  );
}

export function TopUpsTab() {
  const { path } = useBooks();
  const list = usePages(['top-ups', path], (query) =>
    api.GET('/api/v1/orgs/{org}/top-ups', { params: { path, query } }),
  );
  return <TopUpTable list={list} />;
}
