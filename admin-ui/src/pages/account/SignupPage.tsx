import { Link, Navigate, useSearchParams } from 'react-router';
import { api, dataOf } from '../../api/client';
import { useSite } from '../../api/resources';
import { setLoginToken, useLoggedIn } from '../../api/session';
import { SecretField, TextField } from '../../forms/fields';
import { Form } from '../../forms/Form';
import { orNull } from '../../lib/text';
import { Entry } from '../../shell/Entry';
import { Invited, invitedTo, type Invitation } from './Invited';

function Signup({ token = '', invitation }: { token?: string; invitation?: Invitation }) {
  const byInvitation = useSite().data?.signup === 'invite';
  const initial = { email: invitation?.email ?? '', password: '', invitation: token };
  async function signUp(values: typeof initial) {
    const body = { ...values, invitation: orNull(values.invitation.trim()) };
    setLoginToken((await dataOf(api.POST('/api/v1/auth/signup', { body }))).token);
  }

  const footer = (
    <>
      Already have an account?{' '}
      <Link to="/login" state={invitation?.role && { next: `/invitation?token=${encodeURIComponent(token)}` }}>
        Log in
      </Link>
    </>
  );
  const description = invitation ? invitedTo(invitation) : 'Put your agents behind one secure A2A endpoint.';
  return (
    <Entry title="Create your account" description={description} footer={footer}>
      <Form initial={initial} submit={signUp} label="Create account" look="wide">
        <TextField
          name="email"
          label="Email"
          type="email"
          autoComplete="username"
          readOnly={Boolean(invitation)}
          autoFocus={!invitation}
        />
        <SecretField
          name="password"
          label="Password"
          description="At least 8 characters."
          autoFocus={Boolean(invitation)}
        />
        {byInvitation && !invitation && (
          <TextField
            name="invitation"
            label="Invitation token"
            description="Sign-up is by invitation. Open your link, or paste its token."
          />
        )}
      </Form>
    </Entry>
  );
}

export function SignupPage() {
  const token = useSearchParams()[0].get('token');
  if (useLoggedIn()) return <Navigate to="/" replace />;
  if (!token) return <Signup />;
  return <Invited token={token}>{(invitation) => <Signup token={token} invitation={invitation} />}</Invited>;
}
