import { KeyRound } from 'lucide-react';
import { api } from '../../api/client';
import { usePages } from '../../api/queries';
import type { Schema } from '../../api/types';
import { useConfirmed } from '../../forms/confirm';
import { Badge } from '../../ui/badges';
import { DataTable } from '../../ui/DataTable';
import { Section } from '../../ui/layout';
import { Time } from '../../ui/values';

const PURPOSES: Record<Schema['KeyPurpose'], string> = { card: 'Agent cards', webhook: 'Webhooks' };

const ROTATION: Record<Schema['KeyPurpose'], string> = {
  card: 'A new key signs agent cards from now on. This one stays published for 7 days, so that verifiers can catch up.',
  webhook:
    'Every webhook signing secret, in every organization, changes with it. Deliveries carry both signatures for 7 days, and receivers must fetch their new secret in that time.',
};

export function SigningKeys() {
  const confirmed = useConfirmed();
  const keys = usePages(['signing-keys'], (query) => api.GET('/api/platform/signing-keys', { params: { query } }));
  const actionFor = ({ id, purpose, published_until }: Schema['SigningKey']) =>
    published_until
      ? confirmed({
          label: 'Withdraw',
          title: 'Withdraw this key?',
          consequence: 'What it signed stops verifying at once. Do this if it has leaked.',
          run: () => api.DELETE('/api/platform/signing-keys/{signing_key}', { params: { path: { signing_key: id } } }),
        })
      : confirmed({
          label: 'Rotate',
          title: 'Rotate this key?',
          consequence: ROTATION[purpose],
          run: () => api.POST('/api/platform/signing-keys', { body: { purpose } }),
        });
  return (
    <Section title="Signing keys" description="Their public halves are at /.well-known/jwks.json.">
      <DataTable
        label="Signing keys"
        list={keys}
        empty={{ icon: KeyRound, title: 'No signing keys yet' }}
        columns={[
          { title: 'Signs', cell: ({ purpose }) => PURPOSES[purpose] },
          { title: 'ID', cell: ({ id }) => <code>{id}</code> },
          { title: 'Created', cell: ({ created_at }) => <Time at={created_at} /> },
          {
            title: 'Published until',
            cell: ({ published_until }) =>
              published_until ? <Time at={published_until} /> : <Badge tone="good">Current</Badge>,
          },
        ]}
        actions={{ name: ({ id }) => `key ${id}`, items: (key) => [actionFor(key)] }}
      />
    </Section>
  );
}
