import { api, dataOf } from '../../api/client';
import { useOne } from '../../api/queries';
import { useAgentOptions } from '../../api/resources';
import { ChannelForm } from '../../channel/ChannelForm';
import { TokenCheck } from '../../channel/TokenCheck';
import { useOrg } from '../../shell/org';
import { Loaded, ReadOnlyNotice } from '../../ui/feedback';
import { Page } from '../../ui/layout';
import { Identities } from './Identities';

export function IssuersPage() {
  const { path, can } = useOrg();
  const params = { path };
  const read = () => api.GET('/api/v1/orgs/{org}/channels/a2a', { params });
  const channel = useOne(['channel', path], read);
  const spend = useOne(['channel-spend', path], () => api.GET('/api/v1/orgs/{org}/channels/a2a/spend', { params }));
  const agents = useAgentOptions();
  return (
    <Page
      title="Issuers"
      description="Let callers use tokens from your own identity provider in place of keys. Each agent opts in with Accept tokens, on its Integrate tab."
    >
      {!can.manageTrust && <ReadOnlyNotice />}
      <Loaded query={channel}>
        {(saved) => (
          <ChannelForm
            channel={saved}
            callable={agents}
            spend={spend.data}
            readOnly={!can.manageTrust}
            read={read}
            write={({ body, headers }) => api.PUT('/api/v1/orgs/{org}/channels/a2a', { params, body, headers })}
          />
        )}
      </Loaded>
      {can.manage && (
        <TokenCheck check={(body) => dataOf(api.POST('/api/v1/orgs/{org}/channels/a2a/check', { params, body }))} />
      )}
      <Identities firstIssuer={channel.data?.config?.trusted_issuers?.[0]?.issuer} />
    </Page>
  );
}
