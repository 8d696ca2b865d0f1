import { Group } from '@mantine/core';
import { Webhook } from 'lucide-react';
import { Link } from 'react-router';
import { api } from '../../api/client';
import { useAction, usePages } from '../../api/queries';
import type { Schema } from '../../api/types';
import { choices, count, humanize, keyOf } from '../../lib/text';
import { useFilters } from '../../lib/useFilters';
import { useOrg } from '../../shell/org';
import { Status } from '../../ui/badges';
import { DataTable } from '../../ui/DataTable';
import { SelectFilter } from '../../ui/filters';
import { Muted, Named, Time } from '../../ui/values';

const STATUSES: Record<Schema['DeliveryStatus'], string> = {
  pending: 'Pending',
  delivered: 'Delivered',
  failed: 'Failed',
};

function Attempts({ delivery: { attempts, next_attempt_at } }: { delivery: Schema['WebhookDelivery'] }) {
  return (
    <div>
      {attempts.map(({ http_status, error, duration_ms, created_at }, index) => (
        <div key={index}>
          {http_status ? `HTTP ${http_status}` : error}{' '}
          <Muted>
            · {count(duration_ms)}&nbsp;ms · <Time at={created_at} seconds />
          </Muted>
        </div>
      ))}
      {next_attempt_at && (
        <Muted>
          Next: <Time at={next_attempt_at} seconds />
        </Muted>
      )}
    </div>
  );
}

/** One task's webhook deliveries, or else all of the organization's. */
export function Deliveries({ task }: { task?: string }) {
  const { path, can, to } = useOrg();
  const [filters, setFilters] = useFilters<'status'>();
  const filter = { task_id: task, status: keyOf(STATUSES, filters.status) };
  const deliveries = usePages(
    ['deliveries', path, filter],
    (page) => api.GET('/api/v1/orgs/{org}/webhook-deliveries', { params: { path, query: { ...page, ...filter } } }),
    { limit: 10, pollMs: 5000 },
  );
  const redeliver = useAction(
    (delivery: string) =>
      api.POST('/api/v1/orgs/{org}/webhook-deliveries/{delivery}/redeliver', {
        params: { path: { ...path, delivery } },
      }),
    'Queued for delivery',
  );
  const linkToTask = ({ task_id }: Schema['WebhookDelivery']) =>
    task_id && !task && can.converse && <Link to={to(`activity/tasks/${task_id}`)}>Its task</Link>;
  return (
    <>
      {!task && (
        <Group>
          <SelectFilter
            label="Status"
            all="Any status"
            options={choices(STATUSES)}
            value={filter.status}
            onChange={(status) => setFilters({ status })}
          />
        </Group>
      )}
      <DataTable
        label="Webhook deliveries"
        list={deliveries}
        empty={{ icon: Webhook, title: filter.status ? 'No deliveries match' : 'No webhook deliveries' }}
        columns={[
          {
            title: 'Event',
            cell: (delivery) => <Named detail={linkToTask(delivery)}>{humanize(delivery.event)}</Named>,
          },
          { title: 'Receiver', cell: ({ receiver }) => <code>{receiver}</code> },
          { title: 'Status', cell: ({ status }) => <Status of={status} /> },
          { title: 'Created', cell: ({ created_at }) => <Time at={created_at} /> },
          { title: 'Attempts', cell: (delivery) => <Attempts delivery={delivery} /> },
        ]}
        actions={
          can.manage && {
            name: ({ receiver }) => `the delivery to ${receiver}`,
            items: ({ id }) => [{ label: 'Send again', run: () => redeliver.mutate(id) }],
          }
        }
      />
    </>
  );
}
