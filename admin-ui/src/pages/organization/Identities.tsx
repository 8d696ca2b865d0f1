import { Fingerprint, Plus } from 'lucide-react';
import { api } from '../../api/client';
import { usePages } from '../../api/queries';
import { useConfirmed } from '../../forms/confirm';
import { TextField } from '../../forms/fields';
import { Form } from '../../forms/Form';
import { orNull } from '../../lib/text';
import { useOrg } from '../../shell/org';
import { DataTable } from '../../ui/DataTable';
import { DialogButton } from '../../ui/dialog';
import { Section } from '../../ui/layout';
import { Muted, Named, Time } from '../../ui/values';

export function Identities({ firstIssuer = '' }: { firstIssuer?: string }) {
  const { path, can } = useOrg();
  const confirmed = useConfirmed();
  const identities = usePages(['identities', path], (query) =>
    api.GET('/api/v1/orgs/{org}/identities', { params: { path, query } }),
  );
  const add = can.manageTrust && (
    <DialogButton label="Provision a user" variant="default" leftSection={<Plus />}>
      <Form
        initial={{ issuer: firstIssuer, subject: '', email: '' }}
        submit={(values) =>
          api.POST('/api/v1/orgs/{org}/identities', {
            params: { path },
            body: { ...values, email: orNull(values.email) },
          })
        }
        label="Provision"
      >
        <TextField name="issuer" label="Issuer" description="The iss claim, letter for letter." />
        <TextField name="subject" label="User" description="The value of the user claim." data-autofocus />
        <TextField
          name="email"
          label="Member's email"
          description="Optional. The identity then ends with that membership."
        />
      </Form>
    </DialogButton>
  );
  return (
    <Section
      title="Provisioned users"
      description="Where provisioning is required, only these users' tokens are accepted."
      actions={add}
    >
      <DataTable
        label="Provisioned users"
        list={identities}
        empty={{ icon: Fingerprint, title: 'No provisioned users' }}
        columns={[
          { title: 'User', cell: ({ subject }) => <Named>{subject}</Named> },
          { title: 'Issuer', cell: ({ issuer }) => <code>{issuer}</code> },
          { title: 'Member', cell: ({ email }) => email ?? <Muted>Caller only</Muted> },
          { title: 'Added', cell: ({ created_at }) => <Time at={created_at} /> },
        ]}
        actions={
          can.manageTrust && {
            name: ({ subject }) => subject,
            items: ({ id, subject }) => [
              confirmed({
                label: 'Remove',
                title: `Remove ${subject}?`,
                consequence:
                  'Where provisioning is required, their tokens are refused and their open tasks are cancelled.',
                run: () =>
                  api.DELETE('/api/v1/orgs/{org}/identities/{identity}', {
                    params: { path: { ...path, identity: id } },
                  }),
              }),
            ],
          }
        }
      />
    </Section>
  );
}
