import { Plus } from 'lucide-react';
import { api, dataOf } from '../../api/client';
import { usePages } from '../../api/queries';
import { TextField } from '../../forms/fields';
import { Form } from '../../forms/Form';
import { DialogButton } from '../../ui/dialog';
import { Page } from '../../ui/layout';
import { ExpiryField, expiryTime } from '../organization/keyFields';
import { TokenShownOnce, TokenTable } from './tokens';

const BLANK = { name: '', expires_at: '' };

const create = ({ name, expires_at }: typeof BLANK) =>
  dataOf(api.POST('/api/platform/tokens', { body: { name, expires_at: expiryTime(expires_at) } }));

const revoke = (service_token: string) =>
  api.DELETE('/api/platform/tokens/{service_token}', { params: { path: { service_token } } });

export function PlatformTokensPage() {
  const tokens = usePages(['platform-tokens'], (query) => api.GET('/api/platform/tokens', { params: { query } }));
  const add = (
    <DialogButton label="New token" leftSection={<Plus />}>
      <Form initial={BLANK} submit={create} label="Create token" result={(made) => <TokenShownOnce made={made} />}>
        <TextField
          name="name"
          label="Name"
          description="The audit log shows its changes under this name."
          data-autofocus
        />
        <ExpiryField />
      </Form>
    </DialogButton>
  );
  return (
    <Page
      title="Service tokens"
      description="Each can do what a platform admin can, and has none of its maker's roles in organizations."
      actions={add}
    >
      <TokenTable list={tokens} revoke={revoke} />
    </Page>
  );
}
