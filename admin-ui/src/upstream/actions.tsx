import { Button, Group, Stack, Text } from '@mantine/core';
import { useMutation } from '@tanstack/react-query';
import { useConfirmed } from '../forms/confirm';
import { useOrg } from '../shell/org';
import { CopyField } from '../ui/code';
import type { RowAction } from '../ui/DataTable';
import { useCloseDialog, useDialog } from '../ui/dialog';
import { Notice } from '../ui/feedback';
import { startConsent, withdrawConsent, type UpstreamPath } from './consent';
import { takesConsent, type OAuthStatus } from './status';

/** A connector or a remote agent that uses OAuth. */
interface Upstream {
  id: string;
  name: string;
  path: UpstreamPath;
  status: OAuthStatus;
}

/** Not a `Form`, whose dialog would ask before the page is left. */
function Connect({ id, path, status }: Upstream) {
  const close = useCloseDialog();
  const start = useMutation({ mutationFn: () => startConsent(id, path) });
  return (
    <Stack>
      <Text>You sign in at its authorization server, and come back here.</Text>
      <Notice tone="warn">
        Every caller then acts with that account&apos;s access, so use an account that has only what they need.
      </Notice>
      <CopyField
        label="Redirect URI"
        value={status.redirect_uri ?? ''}
        hint="If you give a client ID of your own, register this with it first."
      />
      {start.error && <Notice tone="bad">{start.error.message}</Notice>}
      <Group justify="flex-end" gap="xs">
        <Button variant="default" onClick={close}>
          Cancel
        </Button>
        <Button data-autofocus aria-busy={start.isPending} onClick={start.isPending ? undefined : () => start.mutate()}>
          Continue
        </Button>
      </Group>
    </Stack>
  );
}

/** Gives a function that says what this user can do about an upstream's consent. */
export function useConsentActions() {
  const { can } = useOrg();
  const [open, confirmed] = [useDialog(), useConfirmed()];
  return (upstream: Upstream): { connect?: RowAction; disconnect?: RowAction } => {
    const { name, path, status } = upstream;
    if (!can.manage || !takesConsent(status)) return {};
    const run = () => open(`Connect ${name}`, <Connect {...upstream} />);
    if (status.state === 'not_connected') return { connect: { label: 'Connect', run } };
    return {
      connect: { label: 'Connect again', run },
      disconnect: confirmed({
        label: 'Disconnect',
        title: `Disconnect ${name}?`,
        consequence:
          'Its tokens are deleted, and it cannot be called until it is connected again. They are not revoked at its authorization server.',
        run: () => withdrawConsent(path),
      }),
    };
  };
}
