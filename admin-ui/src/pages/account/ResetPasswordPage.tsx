import { Link, useSearchParams } from 'react-router';
import { api } from '../../api/client';
import { Refusal } from '../../api/errors';
import { SecretField } from '../../forms/fields';
import { Form } from '../../forms/Form';
import { Entry } from '../../shell/Entry';
import { useLogOut } from '../../shell/useLogOut';

/** Where a reset link leads. Its token is in the fragment, so it reaches no server's log. */
export function ResetPasswordPage() {
  const token = useSearchParams()[0].get('token') ?? '';
  const logOut = useLogOut();
  async function reset({ new_password }: { new_password: string }) {
    await api.POST('/api/v1/auth/password-reset/confirm', { body: { token, new_password } }).catch((error: Error) => {
      const isDead = error instanceof Refusal && error.field === 'token';
      throw isDead ? new Refusal('This link has been used or has expired. Ask for a new one.') : error;
    });
    await logOut('/login');
  }
  return (
    <Entry
      title="Choose a new password"
      description="It ends all of your logins."
      footer={<Link to="/forgot-password">Ask for a new link</Link>}
    >
      <Form
        initial={{ new_password: '' }}
        submit={reset}
        label="Set password"
        success="Password changed. Log in with the new one."
        look="wide"
        transient
      >
        <SecretField name="new_password" label="New password" description="At least 8 characters." autoFocus />
      </Form>
    </Entry>
  );
}
