import { api, dataOf } from '../../api/client';
import { usePages } from '../../api/queries';
import type { Schema } from '../../api/types';
import { useOrg } from '../../shell/org';
import { Page } from '../../ui/layout';
import { RoleField } from '../organization/RoleField';
import { NewTokenButton, TokenTable } from './tokens';

const BLANK: { role: Schema['Role'] } = { role: 'member' };

export function OrgTokensPage() {
  const { path } = useOrg();
  const tokens = usePages(['tokens', path], (query) =>
    api.GET('/api/v1/orgs/{org}/tokens', { params: { path, query } }),
  );
  const revoke = (service_token: string) =>
    api.DELETE('/api/v1/orgs/{org}/tokens/{service_token}', { params: { path: { ...path, service_token } } });
  const add = (
    <NewTokenButton
      more={BLANK}
      create={(body) => dataOf(api.POST('/api/v1/orgs/{org}/tokens', { params: { path }, body }))}
    >
      <RoleField forToken />
    </NewTokenButton>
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
