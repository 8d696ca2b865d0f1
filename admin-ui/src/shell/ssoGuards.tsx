// What stands in for an organization that this kind of login does not open.

import { Button } from '@mantine/core';
import { Fingerprint, Lock } from 'lucide-react';
import { Link, useLocation } from 'react-router';
import { useAction } from '../api/queries';
import { useOrgs } from '../api/resources';
import { startSso } from '../api/sso';
import { Empty } from '../ui/feedback';
import { Page } from '../ui/layout';
import { Entry } from './Entry';
import { Frame } from './Frame';
import { useLogOut } from './useLogOut';

function useHere() {
  const { pathname, search } = useLocation();
  return pathname + search;
}

/** For a member who logged in by password. It is framed, so that they can still switch to their other organizations. */
export function SsoRequired({ org }: { org: string }) {
  const next = useHere();
  const name = useOrgs().data?.find(({ id }) => id === org)?.name ?? 'Organization';
  const start = useAction(() => startSso(org, { link: true, next }));
  return (
    <Frame place={name} detail="Not signed in" nav={[]}>
      <Page title={name}>
        <Empty
          icon={Fingerprint}
          title="This organization requires single sign-on"
          text="Signing in links your account to who you are at its identity provider, and you keep your role."
          action={
            <Button aria-busy={start.isPending} onClick={() => start.mutate()}>
              Sign in with single sign-on
            </Button>
          }
        />
      </Page>
    </Frame>
  );
}

/** For a login by another organization's single sign-on. */
export function OutOfReach() {
  const [next, logOut] = [useHere(), useLogOut()];
  return (
    <Entry
      title="This login opens one organization"
      description="You signed in by single sign-on, and this page is not in that organization."
      footer={<Link to="/">Back to the console</Link>}
    >
      <Button leftSection={<Lock />} onClick={() => void logOut('/login', next)}>
        Log in another way
      </Button>
    </Entry>
  );
}
