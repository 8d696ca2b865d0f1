import { api, dataOf } from '../../api/client';
import { usePages } from '../../api/queries';
import { Page } from '../../ui/layout';
import { NewTokenButton, TokenTable } from './tokens';

const revoke = (service_token: string) =>
  api.DELETE('/api/platform/tokens/{service_token}', { params: { path: { service_token } } });

export function PlatformTokensPage() {
  const tokens = usePages(['platform-tokens'], (query) => api.GET('/api/platform/tokens', { params: { query } }));
  const add = <NewTokenButton more={{}} create={(body) => dataOf(api.POST('/api/platform/tokens', { body }))} />;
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
