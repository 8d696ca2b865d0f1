import { UserCheck } from 'lucide-react';
import { Link } from 'react-router';
import { api } from '../../api/client';
import { usePages } from '../../api/queries';
import type { Schema } from '../../api/types';
import { useConfirmed } from '../../forms/confirm';
import { useOrg } from '../../shell/org';
import { DataTable } from '../../ui/DataTable';
import { Section } from '../../ui/layout';
import { Named, Time } from '../../ui/values';

const nameOf = ({ client_name, email }: Schema['Consent']) => `${client_name} for ${email}`;

/** Everyone's for an owner or admin, and a member's own for them. */
export function Consents() {
  const { path, can, to } = useOrg();
  const confirmed = useConfirmed();
  const consents = usePages(['consents', path, can.manageTrust], (query) =>
    api.GET('/api/v1/orgs/{org}/oauth-consents', { params: { path, query } }),
  );
  return (
    <Section
      title={can.manageTrust ? 'Consents' : 'Your consents'}
      description={`The clients that can call agents as ${can.manageTrust ? 'each member' : 'you'}.`}
    >
      <DataTable
        label="Consents"
        list={consents}
        empty={{ icon: UserCheck, title: 'No consents' }}
        columns={[
          { title: 'Client', cell: ({ client_name }) => <Named>{client_name}</Named> },
          can.manageTrust && {
            title: 'Member',
            cell: ({ email, caller }) => <Link to={to(`activity?caller=${caller}`)}>{email}</Link>,
          },
          { title: 'Given', cell: ({ created_at }) => <Time at={created_at} /> },
          { title: 'Last got a token', cell: ({ last_used_at }) => <Time at={last_used_at} /> },
        ]}
        actions={{
          name: nameOf,
          items: (consent) => [
            confirmed({
              label: 'Revoke',
              title: `Revoke ${nameOf(consent)}?`,
              consequence:
                'Its tokens stop working at once, and its open tasks are cancelled. The member can consent again.',
              run: () =>
                api.DELETE('/api/v1/orgs/{org}/oauth-consents/{consent}', {
                  params: { path: { ...path, consent: consent.id } },
                }),
            }),
          ],
        }}
      />
    </Section>
  );
}
