import { Plus } from 'lucide-react';
import { api, dataOf } from '../../api/client';
import { usePages } from '../../api/queries';
import type { Schema } from '../../api/types';
import { TextField } from '../../forms/fields';
import { Form } from '../../forms/Form';
import { useOrg } from '../../shell/org';
import { DialogButton } from '../../ui/dialog';
import { Page } from '../../ui/layout';
import { ExpiryField, expiryTime } from '../organization/keyFields';
import { RoleField } from '../organization/RoleField';
import { TokenShownOnce, TokenTable } from './tokens';

const BLANK = { name: '', role: 'member' as Schema['Role'], expires_at: '' };

export function OrgTokensPage() {
  const { path } = useOrg();
  const tokens = usePages(['tokens', path], (query) =>
    api.GET('/api/v1/orgs/{org}/tokens', { params: { path, query } }),
  );
  function create(values: typeof BLANK) {
    const body = { ...values, expires_at: expiryTime(values.expires_at) };
    return dataOf(api.POST('/api/v1/orgs/{org}/tokens', { params: { path }, body }));
  }
  const revoke = (service_token: string) =>
    api.DELETE('/api/v1/orgs/{org}/tokens/{service_token}', { params: { path: { ...path, service_token } } });
  const add = (
    <DialogButton label="New token" leftSection={<Plus />}>
      <Form initial={BLANK} submit={create} label="Create token" result={(made) => <TokenShownOnce made={made} />}>
        <TextField
          name="name"
          label="Name"
          description="The audit log shows its changes under this name."
          data-autofocus
        />
        <RoleField forToken />
        <ExpiryField />
      </Form>
    </DialogButton>
  );
  return (
    <Page
      title="Service tokens"
      description="They open the management API to scripts, but cannot chat or decide approvals. One ends when its maker leaves, or can no longer give its role."
      actions={add}
    >
      <TokenTable list={tokens} revoke={revoke} />
    </Page>
  );
}
