import { TextInput } from '@mantine/core';
import { Building2, Search } from 'lucide-react';
import { useState } from 'react';
import { Link, useNavigate } from 'react-router';
import { api } from '../../api/client';
import { useAll } from '../../api/queries';
import { orgAddress } from '../../shell/org';
import { DataTable } from '../../ui/DataTable';
import { useDialog } from '../../ui/dialog';
import { Page } from '../../ui/layout';
import { Muted, Time } from '../../ui/values';
import { FundingForm } from './FundingForm';

const PAGE = 50;

export function OrgsPage() {
  const [open, navigate] = [useDialog(), useNavigate()];
  const [search, setSearch] = useState('');
  const [shown, setShown] = useState(PAGE);
  const orgs = useAll(['platform-orgs'], (query) => api.GET('/api/platform/orgs', { params: { query } }));
  const found = orgs.data?.filter(({ id, name }) =>
    `${name} ${id}`.toLowerCase().includes(search.trim().toLowerCase()),
  );
  const more = found && found.length > shown ? { load: () => setShown(shown + PAGE), loading: false } : undefined;
  return (
    <Page
      title="Organizations"
      description="You manage each organization's funds. Changing its settings needs support access from its owner, and you cannot read its conversations."
    >
      <TextInput
        type="search"
        aria-label="Search"
        placeholder="Search by name or ID"
        leftSection={<Search />}
        maw={320}
        value={search}
        onChange={(event) => setSearch(event.target.value)}
      />
      <DataTable
        label="Organizations"
        list={{ ...orgs, data: found?.slice(0, shown), more }}
        empty={{ icon: Building2, title: search ? 'No organization matches' : 'No organizations yet' }}
        columns={[
          { title: 'Name', cell: ({ id, name }) => <Link to={orgAddress(id)}>{name}</Link> },
          { title: 'ID', cell: ({ id }) => <code>{id}</code> },
          { title: 'Created', cell: ({ created_at }) => <Time at={created_at} /> },
          {
            title: 'Support access',
            cell: ({ support_access_until: until }) =>
              until ? (
                <>
                  Until <Time at={until} />
                </>
              ) : (
                <Muted>Off</Muted>
              ),
          },
          { title: 'Balance', micros: ({ balance_micros }) => balance_micros ?? 0 },
        ]}
        actions={{
          name: ({ name }) => name,
          items: ({ id, name }) => [
            { label: 'Add credit', run: () => open(`Credit ${name}`, <FundingForm org={id} kind="credits" />) },
            {
              label: 'Post a correction',
              run: () => open(`Correct the balance of ${name}`, <FundingForm org={id} kind="corrections" />),
            },
            { label: 'Open the ledger', run: () => void navigate(orgAddress(id, 'billing')) },
          ],
        }}
      />
    </Page>
  );
}
