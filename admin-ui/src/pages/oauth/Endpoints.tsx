import { api, type Call } from '../../api/client';
import { useOne } from '../../api/queries';
import { CopyField } from '../../ui/code';
import { Loaded } from '../../ui/feedback';
import { Section } from '../../ui/layout';

/** The part of RFC 8414's metadata that an admin copies into an app. */
interface Metadata {
  authorization_endpoint: string;
  token_endpoint: string;
}

const read = () => api.GET('/.well-known/oauth-authorization-server') as Call<Metadata>;

export function Endpoints() {
  const metadata = useOne(['oauth-metadata'], read, { staleTime: Infinity });
  return (
    <Section
      card
      title="Endpoints"
      description="An MCP host finds these by itself. Give them to any other app, with the scope “agents” and PKCE on."
    >
      <Loaded query={metadata}>
        {({ authorization_endpoint, token_endpoint }) => (
          <>
            <CopyField label="Authorization URL" value={authorization_endpoint} />
            <CopyField label="Token URL" value={token_endpoint} />
          </>
        )}
      </Loaded>
    </Section>
  );
}
