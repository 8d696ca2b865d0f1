import { Anchor, Text } from '@mantine/core';
import { Navigate, useNavigate, useSearchParams } from 'react-router';
import { api, dataOf } from '../../api/client';
import { useMe } from '../../api/resources';
import { useLoggedIn } from '../../api/session';
import { Form } from '../../forms/Form';
import { Entry } from '../../shell/Entry';
import { orgAddress } from '../../shell/org';
import { useLogOut } from '../../shell/useLogOut';
import { Notice } from '../../ui/feedback';
import { Invited, invitedTo, type Invitation } from './Invited';

function Accept({ token, invitation, signup }: { token: string; invitation: Invitation; signup: string }) {
  const [navigate, logOut, me] = [useNavigate(), useLogOut(), useMe().data];
  async function accept(body: { token: string }) {
    const joined = await dataOf(api.POST('/api/v1/invitations/accept', { body }));
    await navigate(orgAddress(joined.org_id), { replace: true });
  }
  const footer = (
    <Anchor component="button" onClick={() => void logOut(signup)}>
      Use another account
    </Anchor>
  );
  const isForAnother = me !== undefined && me.email !== invitation.email;
  return (
    <Entry title={`Join ${invitation.org_name ?? 'Portico'}`} description={invitedTo(invitation)} footer={footer}>
      {me?.sso_org_id ? (
        <Notice tone="warn">
          A login by single sign-on cannot accept an invitation. Use an account that has a password.
        </Notice>
      ) : isForAnother ? (
        <Notice tone="warn">
          This invitation is for <strong>{invitation.email}</strong>, and you are logged in as{' '}
          <strong>{me.email}</strong>.
        </Notice>
      ) : (
        <Form initial={{ token }} submit={accept} label="Accept invitation" look="wide">
          <Text>
            You will join as <strong>{invitation.email}</strong>.
          </Text>
        </Form>
      )}
    </Entry>
  );
}

/** Where an invitation's link leads. Its token is in the fragment, so it reaches no server's log. */
export function InvitationPage() {
  const [params] = useSearchParams();
  const token = params.get('token') ?? '';
  const signup = `/signup?${params.toString()}`;
  if (!useLoggedIn()) return <Navigate to={signup} replace />;
  return (
    <Invited token={token}>{(invitation) => <Accept token={token} invitation={invitation} signup={signup} />}</Invited>
  );
}
