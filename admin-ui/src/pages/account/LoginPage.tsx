import { Button } from '@mantine/core';
import { useEffect } from 'react';
import { Link, Navigate, useLocation } from 'react-router';
import { api, dataOf } from '../../api/client';
import { useSite } from '../../api/resources';
import { setLoginToken, useLoggedIn } from '../../api/session';
import { rememberNext } from '../../api/sso';
import type { Schema } from '../../api/types';
import { SecretField, TextField } from '../../forms/fields';
import { Form } from '../../forms/Form';
import { Entry } from '../../shell/Entry';

async function logIn(body: Schema['Credentials']) {
  setLoginToken((await dataOf(api.POST('/api/v1/auth/login', { body }))).token);
  rememberNext(undefined);
}

export function LoginPage() {
  const next = (useLocation().state as { next?: string } | null)?.next;
  const site = useSite().data;
  const loggedIn = useLoggedIn();
  // The user may leave by an organization's sign-in link, which knows nothing of where they were heading.
  useEffect(() => {
    if (!loggedIn) rememberNext(next);
  }, [loggedIn, next]);
  if (loggedIn) return <Navigate to={next ?? '/'} replace />;
  const open = site?.signup === 'open';
  const org = next?.match(/^\/orgs\/([\w-]+)/)?.[1];
  const footer = (
    <>
      {open ? 'New to Portico?' : 'Have an invitation?'} <Link to="/signup">Create an account</Link>
    </>
  );
  return (
    <Entry
      title="Log in"
      description={next?.startsWith('/consent?') ? 'An app asks to call agents as you. You decide next.' : undefined}
      footer={footer}
    >
      <Form initial={{ email: '', password: '' }} submit={logIn} label="Log in" look="wide">
        <TextField name="email" label="Email" type="email" autoComplete="username" autoFocus />
        <SecretField
          name="password"
          label="Password"
          autoComplete="current-password"
          description={site?.mail === false && 'If you have lost it, the operator of this Portico can reset it.'}
        />
      </Form>
      <Button component={Link} to={org ? `/sso/${org}` : '/sso'} variant="default">
        Sign in with single sign-on
      </Button>
      {site?.mail && (
        <Link to="/forgot-password" style={{ alignSelf: 'center' }}>
          Forgot password?
        </Link>
      )}
    </Entry>
  );
}
