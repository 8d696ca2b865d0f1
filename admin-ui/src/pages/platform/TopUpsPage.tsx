import { Group } from '@mantine/core';
import { Link } from 'react-router';
import { api } from '../../api/client';
import { usePages } from '../../api/queries';
import { keyOf } from '../../lib/text';
import { useFilters } from '../../lib/useFilters';
import { orgAddress } from '../../shell/org';
import { SelectFilter } from '../../ui/filters';
import { Page } from '../../ui/layout';
import { TOP_UP_STATUSES, TopUpTable } from '../billing/TopUps';
import { deletedOrgAddress, useAllOrgs, useDeletedOrgs } from './orgs';

const OPTIONS = [
  { value: 'unrecovered', label: 'Unrecovered' },
  ...Object.entries(TOP_UP_STATUSES).map(([value, { label }]) => ({ value, label })),
];

export function TopUpsPage() {
  const [{ show }, setFilters] = useFilters<'show'>();
  const filter = { status: keyOf(TOP_UP_STATUSES, show), only: keyOf({ unrecovered: true }, show) };
  const list = usePages(['all-top-ups', filter], (page) =>
    api.GET('/api/platform/top-ups', { params: { query: { ...page, ...filter } } }),
  );
  const [live, deleted] = [useAllOrgs().data, useDeletedOrgs().data];
  function orgOf(id: string) {
    const org = live?.find((each) => each.id === id);
    if (org) return <Link to={orgAddress(id, 'billing')}>{org.name}</Link>;
    const gone = deleted?.find((each) => each.id === id);
    return gone ? <Link to={deletedOrgAddress(id)}>{gone.name} (deleted)</Link> : <code>{id}</code>;
  }
  return (
    <Page
      title="Top-ups"
      description="A refund or a dispute takes back what the balance can cover. The rest is unrecovered: collect it with a correction, or suspend the organization."
    >
      <Group>
        <SelectFilter
          label="Show"
          all="All top-ups"
          options={OPTIONS}
          value={filter.status ?? filter.only}
          onChange={(show) => setFilters({ show })}
        />
      </Group>
      <TopUpTable list={list} orgOf={orgOf} />
    </Page>
  );
}
