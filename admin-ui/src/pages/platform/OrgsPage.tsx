import { TextInput } from '@mantine/core';
import { Building2, Search } from 'lucide-react';
import { useState } from 'react';
import { Link, useNavigate } from 'react-router';
import { api } from '../../api/client';
import { useAction } from '../../api/queries';
import { useConfirmed } from '../../forms/confirm';
import { orgAddress } from '../../shell/org';
import { Badge } from '../../ui/badges';
import { DataTable } from '../../ui/DataTable';
import { useDialog } from '../../ui/dialog';
import { Page } from '../../ui/layout';
import { Muted, Named, Time } from '../../ui/values';
import { CapsForm, capsInWords } from './CapsForm';
import { FundingForm } from './FundingForm';
import { useAllOrgs } from './orgs';

const PAGE = 50;

const setSuspended = (org: string, suspended: boolean) =>
  api.PATCH('/api/platform/orgs/{org}', { params: { path: { org } }, body: { suspended } });

export function OrgsPage() {
  const [open, confirmed, navigate] = [useDialog(), useConfirmed(), useNavigate()];
  const lift = useAction((org: string) => setSuspended(org, false), 'Suspension lifted');
  const [search, setSearch] = useState('');
  const [shown, setShown] = useState(PAGE);
  const orgs = useAllOrgs();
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
          {
            title: 'Name',
            cell: (org) => (
              <Named detail={capsInWords(org)}>
                <Link to={orgAddress(org.id)}>{org.name}</Link>
                {org.suspended && (
                  <>
                    {' '}
                    <Badge tone="bad">Suspended</Badge>
                  </>
                )}
              </Named>
            ),
          },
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
          items: (org) => {
            const { id, name } = org;
            return [
              { label: 'Add credit', run: () => open(`Credit ${name}`, <FundingForm org={id} kind="credits" />) },
              {
                label: 'Post a correction',
                run: () => open(`Correct the balance of ${name}`, <FundingForm org={id} kind="corrections" />),
              },
              { label: 'Open the ledger', run: () => void navigate(orgAddress(id, 'billing')) },
              { label: 'Set prices', run: () => void navigate(`/platform/orgs/${id}/prices`) },
              { label: 'Set caps', run: () => open(`Caps of ${name}`, <CapsForm org={org} />) },
              org.suspended
                ? { label: 'Lift the suspension', run: () => lift.mutate(id) }
                : confirmed({
                    label: 'Suspend',
                    title: `Suspend ${name}?`,
                    consequence:
                      'Its running tasks are cancelled and its callers are refused at once. Its members can still read, delete and revoke. Only a platform admin can lift it.',
                    run: () => setSuspended(id, true),
                  }),
            ];
          },
        }}
      />
    </Page>
  );
}
