import { useState } from 'react';
import { Link } from 'react-router';
import { api } from '../../api/client';
import { TextField } from '../../forms/fields';
import { Form } from '../../forms/Form';
import { Entry } from '../../shell/Entry';
import { Notice } from '../../ui/feedback';

export function ForgotPasswordPage() {
  const [askedFor, setAskedFor] = useState<string>();
  async function ask(body: { email: string }) {
    await api.POST('/api/v1/auth/password-reset', { body, parseAs: 'text' });
    setAskedFor(body.email);
  }
  return (
    <Entry title="Reset your password" footer={<Link to="/login">Back to log in</Link>}>
      {askedFor ? (
        <Notice tone="good">
          If <strong>{askedFor}</strong> has an account, a link is on its way there. It works once, for an hour.
        </Notice>
      ) : (
        <Form initial={{ email: '' }} submit={ask} label="Mail me a link" look="wide" transient>
          <TextField name="email" label="Email" type="email" autoComplete="username" autoFocus />
        </Form>
      )}
    </Entry>
  );
}
