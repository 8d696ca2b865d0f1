import { ArrowLeft, LogIn, UserCog } from 'lucide-react';
import { api } from '../../api/client';
import { useAction, usePages } from '../../api/queries';
import { useMe } from '../../api/resources';
import { SecretField } from '../../forms/fields';
import { Form } from '../../forms/Form';
import { Frame } from '../../shell/Frame';
import { Badge } from '../../ui/badges';
import { DataTable } from '../../ui/DataTable';
import { Loaded, Notice } from '../../ui/feedback';
import { Columns, Page, Section } from '../../ui/layout';
import { Time } from '../../ui/values';
import { LinkAccount } from '../sso/LinkAccount';
import { DeleteAccount } from './DeleteAccount';

const items = [
  { to: '/', label: 'Back to the console', icon: ArrowLeft, end: true },
  { to: '/account', label: 'Your account', icon: UserCog },
];

function Logins() {
  const logins = usePages(['logins'], (query) => api.GET('/api/v1/me/logins', { params: { query } }));
  const end = useAction(
    (login: string) => api.DELETE('/api/v1/me/logins/{login}', { params: { path: { login } } }),
    'Login ended',
  );
  return (
    <Section title="Logins" description="Each lasts until it expires, unless you end it.">
      <DataTable
        label="Logins"
        list={logins}
        empty={{ icon: LogIn, title: 'No logins' }}
        columns={[
          { title: 'Started', cell: (login) => <Time at={login.created_at} /> },
          { title: 'Expires', cell: (login) => <Time at={login.expires_at} /> },
          { title: 'Where', cell: (login) => (login.current ? <Badge tone="good">This browser</Badge> : 'Elsewhere') },
        ]}
        actions={{
          name: (login) => `the login of ${new Date(login.created_at).toLocaleString()}`,
          items: (login) => [!login.current && { label: 'End login', danger: true, run: () => end.mutate(login.id) }],
        }}
      />
    </Section>
  );
}

function Password() {
  return (
    <Section card title="Password" description="Changing it ends your other logins.">
      <Form
        initial={{ current_password: '', new_password: '' }}
        submit={(body) => api.POST('/api/v1/auth/password', { body })}
        label="Change password"
        success="Password changed"
        resets
        // A browser may fill in the current password unasked.
        transient
      >
        <Columns>
          <SecretField name="current_password" label="Current password" autoComplete="current-password" />
          <SecretField name="new_password" label="New password" description="At least 8 characters." />
        </Columns>
      </Form>
    </Section>
  );
}

export function AccountPage() {
  const query = useMe();
  const email = query.data?.email ?? '';
  return (
    <Frame place="Account" detail={email} nav={[{ items }]}>
      <Page title="Your account" description={email}>
        <Loaded query={query}>
          {(me) => (
            <>
              {me.sso_org_id ? (
                <Notice>
                  You signed in by single sign-on, which opens only one organization.
                  {me.has_password && ' Log in with your password to open others, change it, or delete your account.'}
                </Notice>
              ) : (
                <>
                  <Password />
                  <LinkAccount />
                </>
              )}
              <Logins />
              {!(me.sso_org_id && me.has_password) && <DeleteAccount hasPassword={me.has_password} />}
            </>
          )}
        </Loaded>
      </Page>
    </Frame>
  );
}
