import { NativeSelect } from '@mantine/core';
import { useState } from 'react';
import { Link } from 'react-router';
import { keyName } from '../../../api/keys';
import { useKeys } from '../../../api/resources';
import { useOrg } from '../../../shell/org';
import { CopyField } from '../../../ui/code';
import { Loaded, Notice } from '../../../ui/feedback';
import { Section } from '../../../ui/layout';
import { useAgent } from '../current';
import { DOORS, publicUrl, type Settings } from './settings';
import { clientCredentials } from './snippets';

/** How a caller that will not send an API key trades one for a token. */
export function ClientCredentials({ settings }: { settings: Settings }) {
  const { to } = useOrg();
  const { slug } = useAgent().agent;
  const [chosen, choose] = useState<string>();
  const tokenUrl = `${publicUrl(settings)}/api/v1/oauth/token`;
  const description = (
    <>
      A service can trade its key for a short-lived token, by client credentials. An app that people sign in to needs an{' '}
      <Link to={to('oauth')}>OAuth client</Link>.
    </>
  );
  return (
    <Section card title="Call with OAuth" description={description}>
      <Loaded query={useKeys()}>
        {(keys) => {
          const granted = keys.filter(({ agents }) => agents.includes(slug));
          const key =
            granted.find(({ id }) => id === chosen) ?? granted.find(({ status }) => status === 'active') ?? granted[0];
          if (!settings.enabled) return <Notice>No token opens this agent until {DOORS.enabled} is on.</Notice>;
          if (!key) return <Notice>Give a key access first.</Notice>;
          return (
            <>
              <NativeSelect
                label="Key for the example"
                maw={360}
                data={granted.map((each) => ({ value: each.id, label: keyName(each, keys) }))}
                value={key.id}
                onChange={(event) => choose(event.target.value)}
              />
              <CopyField label="Token URL" value={tokenUrl} />
              <CopyField label="Client ID" note="The client secret is the key itself" value={key.id} />
              <CopyField
                label="OAuth example"
                value={clientCredentials(tokenUrl, key.id, settings.curl)}
                hint="Set PORTICO_KEY to that key, then run it. It needs jq."
              />
            </>
          );
        }}
      </Loaded>
    </Section>
  );
}
