import { Text } from '@mantine/core';
import { Link, Navigate, useParams } from 'react-router';
import { useMe, useOrgs } from '../../api/resources';
import { useLoggedIn } from '../../api/session';
import { canLink, startSso } from '../../api/sso';
import type { Schema } from '../../api/types';
import { Form } from '../../forms/Form';
import { Entry } from '../../shell/Entry';
import { orgAddress } from '../../shell/org';
import { Step } from '../../shell/Step';
import { Loaded } from '../../ui/feedback';

function Ask({ org, me, orgs }: { org: string; me: Schema['Me']; orgs: Schema['Org'][] }) {
  if (me.sso_org_id === org) return <Navigate to={orgAddress(org)} replace />;
  const link = canLink(me) && orgs.some(({ id }) => id === org);
  return (
    <Form initial={{}} submit={() => startSso(org, { link })} label="Sign in with single sign-on" look="wide">
      <Text>
        You are logged in as <strong>{me.email}</strong>.{' '}
        {link
          ? 'Signing in links that account to who you are at the identity provider.'
          : 'Signing in ends that login.'}
      </Text>
    </Form>
  );
}

/** Merely opening a link must not replace a login, or link its account. */
function AskFirst({ org }: { org: string }) {
  const [me, orgs] = [useMe(), useOrgs()];
  return (
    <Entry title="Single sign-on" footer={<Link to="/">Back to the console</Link>}>
      <Loaded query={me}>
        {(me) => <Loaded query={orgs}>{(orgs) => <Ask org={org} me={me} orgs={orgs} />}</Loaded>}
      </Loaded>
    </Entry>
  );
}

/** Where an organization's sign-in link leads. */
export function StartPage() {
  const { org = '' } = useParams();
  if (useLoggedIn()) return <AskFirst org={org} />;
  return <Step key={org} run={() => startSso(org, { replace: true })} retry={() => location.reload()} />;
}
