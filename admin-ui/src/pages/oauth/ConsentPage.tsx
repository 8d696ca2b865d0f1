import { Anchor, Button, Group, List, NativeSelect, Text } from '@mantine/core';
import { useMutation } from '@tanstack/react-query';
import { useState } from 'react';
import { Link, useLocation } from 'react-router';
import { api, dataOf } from '../../api/client';
import { isOutdated } from '../../api/errors';
import { refresh, useOne } from '../../api/queries';
import { useMe } from '../../api/resources';
import { canLink, startSso } from '../../api/sso';
import type { Schema } from '../../api/types';
import { Entry } from '../../shell/Entry';
import { useLogOut } from '../../shell/useLogOut';
import { Loaded, Notice } from '../../ui/feedback';
import { Destination } from './Destination';

type Choice = Schema['ConsentChoice'];

const TITLE = 'Authorize an app';

const NO_CHOICE =
  'This login cannot authorize it. You must be an owner, admin or member of an organization that has added this app, and given it the agent that it asks for.';

function Access({ choice: { org_name, agents, needs_sso } }: { choice: Choice }) {
  if (needs_sso) return <Notice>{org_name} requires single sign-on. Sign in, and you come back here to decide.</Notice>;
  return (
    <>
      {agents.length > 0 ? (
        <div>
          <Text>
            It could call these agents of <strong>{org_name}</strong> as you:
          </Text>
          <List aria-label="Agents" fw={550} fz="inherit" my={6}>
            {agents.map((name, index) => (
              <List.Item key={index}>{name}</List.Item>
            ))}
          </List>
        </div>
      ) : (
        <Text>
          <strong>{org_name}</strong> has given it no agents yet.
        </Text>
      )}
      <Text c="dimmed" size="xs">
        It may also get agents that an admin gives it later. The organization pays, and keeps a record of each call. You
        can revoke this on its OAuth clients page.
      </Text>
    </>
  );
}

interface Props {
  /** As the client sent it, since the server reads it again at each step. */
  query: string;
  preview: Schema['AuthorizationPreview'];
  me: Schema['Me'];
}

function Decision({ query, preview: { choices, problem, redirect_uri, refusal_url }, me }: Props) {
  const logOut = useLogOut();
  const here = `/consent?${query}`;
  const [org, setOrg] = useState<string>();
  const [outcome, setOutcome] = useState<string>();
  const choice = choices.find(({ org_id }) => org_id === org) ?? choices[0];

  function answer(title: string, url: string) {
    // An app's own scheme leaves this page on screen.
    setOutcome(title);
    location.replace(url);
  }
  const proceed = useMutation({
    async mutationFn({ org_id, needs_sso }: Choice) {
      if (needs_sso) return startSso(org_id, { link: canLink(me), next: here });
      const params = { path: { org: org_id } };
      const { url } = await dataOf(api.POST('/api/v1/orgs/{org}/oauth-consents', { params, body: { query } }));
      answer('Access allowed', url);
    },
    onError: (error) => void (isOutdated(error) && refresh()),
  });

  if (outcome) {
    return (
      <Entry title={outcome} footer={<Link to="/">Go to Portico</Link>}>
        <Text>The app is being told. If this page stays open, you can close it.</Text>
      </Entry>
    );
  }
  const footer = (
    <>
      Logged in as {me.email}.{' '}
      <Anchor component="button" onClick={() => void logOut('/login', here)}>
        Use another account
      </Anchor>
    </>
  );
  return (
    <Entry title={choice ? `Authorize ${choice.client_name}?` : TITLE} footer={footer}>
      {choices.length > 1 && (
        <NativeSelect
          label="Organization"
          data={choices.map(({ org_id, org_name }) => ({ value: org_id, label: org_name }))}
          value={choice?.org_id}
          onChange={(event) => setOrg(event.target.value)}
        />
      )}
      {choice ? (
        <Access choice={choice} />
      ) : (
        <Notice tone="bad">{problem ? `The app's request is wrong. ${problem}` : NO_CHOICE}</Notice>
      )}
      <Destination clientId={new URLSearchParams(query).get('client_id') ?? ''} redirectUri={redirect_uri} />
      {proceed.error && <Notice tone="bad">{proceed.error.message}</Notice>}
      <Group grow={!choice?.needs_sso} gap="xs">
        <Button variant="default" disabled={proceed.isPending} onClick={() => answer('Access not given', refusal_url)}>
          {choice ? 'Deny' : 'Return to the app'}
        </Button>
        {choice && (
          <Button
            flex={1}
            aria-busy={proceed.isPending}
            onClick={proceed.isPending ? undefined : () => proceed.mutate(choice)}
          >
            {choice.needs_sso ? 'Sign in with single sign-on' : 'Allow'}
          </Button>
        )}
      </Group>
    </Entry>
  );
}

/** Where the authorization endpoint sends a member. Only their click sends them on, since any tenant can name any redirect. */
export function ConsentPage() {
  const query = useLocation().search.slice(1);
  const me = useMe();
  const preview = useOne(['authorization', query], () =>
    api.POST('/api/v1/oauth/authorize/preview', { body: { query } }),
  );
  if (me.data && preview.data) return <Decision key={query} query={query} preview={preview.data} me={me.data} />;
  return (
    <Entry title={TITLE} footer={<Link to="/">Go to Portico</Link>}>
      <Loaded<unknown> query={preview.data ? me : preview}>{() => null}</Loaded>
    </Entry>
  );
}
