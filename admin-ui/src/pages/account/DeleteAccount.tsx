import { Text } from '@mantine/core';
import { api } from '../../api/client';
import { SecretField } from '../../forms/fields';
import { Form } from '../../forms/Form';
import { orNull } from '../../lib/text';
import { useLogOut } from '../../shell/useLogOut';
import { DialogButton } from '../../ui/dialog';
import { Section } from '../../ui/layout';

const CONSEQUENCE =
  'You leave every organization, and your logins and service tokens end. This cannot be undone. The last owner of an organization cannot do it.';

export function DeleteAccount({ hasPassword }: { hasPassword: boolean }) {
  const logOut = useLogOut();
  async function remove({ password }: { password: string }) {
    await api.DELETE('/api/v1/me', { body: { password: orNull(password) } });
    await logOut('/login');
  }
  const button = (
    <DialogButton label="Delete account" title="Delete your account?" variant="default" c="var(--bad)">
      <Form
        initial={{ password: '' }}
        submit={remove}
        label="Delete account"
        success="Account deleted"
        look="danger"
        transient
      >
        <Text>{CONSEQUENCE}</Text>
        {hasPassword && (
          <SecretField name="password" label="Your password" autoComplete="current-password" data-autofocus />
        )}
      </Form>
    </DialogButton>
  );
  return <Section card title="Delete your account" description={CONSEQUENCE} actions={button} />;
}
