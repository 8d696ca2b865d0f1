import { TextInput } from '@mantine/core';
import { useDebouncedValue } from '@mantine/hooks';
import { Search, Users } from 'lucide-react';
import { useState } from 'react';
import { Link } from 'react-router';
import { api } from '../../api/client';
import { useAction, usePages } from '../../api/queries';
import type { Schema } from '../../api/types';
import { useConfirmed } from '../../forms/confirm';
import { orgAddress } from '../../shell/org';
import { Badge } from '../../ui/badges';
import { DataTable } from '../../ui/DataTable';
import { Page } from '../../ui/layout';
import { Muted, Named, Time } from '../../ui/values';

type User = Schema['User'];

const setDisabled = (user: string, disabled: boolean) =>
  api.PATCH('/api/platform/users/{user}', { params: { path: { user } }, body: { disabled } });

const noteOn = (user: User) => (user.platform_admin ? 'Platform admin' : user.sso_only && 'Single sign-on only');

function Orgs({ orgs }: Pick<User, 'orgs'>) {
  if (orgs.length === 0) return <Muted>None</Muted>;
  return (
    <div>
      {orgs.map(({ id, name, role }) => (
        <div key={id}>
          <Link to={orgAddress(id)}>{name}</Link> <Muted>{role}</Muted>
        </div>
      ))}
    </div>
  );
}

export function UsersPage() {
  const confirmed = useConfirmed();
  const [search, setSearch] = useState('');
  const [q] = useDebouncedValue(search.trim(), 250);
  const users = usePages(['platform-users', q], (page) =>
    api.GET('/api/platform/users', { params: { query: { ...page, q } } }),
  );
  const enable = useAction((user: string) => setDisabled(user, false), 'User enabled');
  return (
    <Page title="Users" description="Everyone who has an account, newest first.">
      <TextInput
        type="search"
        aria-label="Search"
        placeholder="Search by email"
        leftSection={<Search />}
        maw={320}
        value={search}
        onChange={(event) => setSearch(event.target.value)}
      />
      <DataTable
        label="Users"
        list={users}
        empty={{ icon: Users, title: 'No user matches' }}
        columns={[
          { title: 'Email', cell: (user) => <Named detail={noteOn(user)}>{user.email}</Named> },
          {
            title: 'Status',
            cell: ({ disabled }) => <Badge tone={disabled ? 'bad' : 'good'}>{disabled ? 'Disabled' : 'Active'}</Badge>,
          },
          { title: 'Organizations', cell: ({ orgs }) => <Orgs orgs={orgs} /> },
          { title: 'Created', cell: ({ created_at }) => <Time at={created_at} /> },
        ]}
        actions={{
          name: ({ email }) => email,
          items: ({ id, email, disabled }) => [
            disabled
              ? { label: 'Enable', run: () => enable.mutate(id) }
              : confirmed({
                  label: 'Disable',
                  title: `Disable ${email}?`,
                  consequence:
                    'Their logins, chats, invitations and service tokens end, and they cannot log in. Enabling them gives back their roles, but not their tokens.',
                  run: () => setDisabled(id, true),
                }),
          ],
        }}
      />
    </Page>
  );
}
