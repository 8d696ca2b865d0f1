import { KeyRound, Plus } from 'lucide-react';
import { api } from '../../../api/client';
import { useKeyName } from '../../../api/keys';
import { useAll } from '../../../api/queries';
import { useKeys } from '../../../api/resources';
import type { Schema } from '../../../api/types';
import { useConfirmed } from '../../../forms/confirm';
import { plural } from '../../../lib/text';
import { useOrg } from '../../../shell/org';
import { Status } from '../../../ui/badges';
import { DataTable } from '../../../ui/DataTable';
import { DialogButton, useDialog } from '../../../ui/dialog';
import { Section } from '../../../ui/layout';
import { Money, Muted, Named, Time } from '../../../ui/values';
import { useAgent } from '../current';
import { BudgetForm, GrantForm, NewGrantedKeyForm, TermsForm, WebhookSecretForm } from './grantForms';
import type { Settings } from './settings';

/** Only what sets this key apart from the others. */
function Terms({ grant: { rate_limit, max_tasks, streaming } }: { grant: Schema['Grant'] }) {
  const terms = [
    rate_limit != null && (rate_limit === 0 ? 'No rate limit' : `${plural(rate_limit, 'request')} a minute`),
    max_tasks != null && (max_tasks === 0 ? 'No cap on tasks' : `${plural(max_tasks, 'task')} in flight`),
    streaming !== 'auto' && (streaming === 'whole' ? 'Whole answers' : 'Chunks'),
  ];
  return terms.filter(Boolean).join(' · ') || <Muted>Default</Muted>;
}

export function Grants({ settings }: { settings: Settings }) {
  const { can } = useOrg();
  const { path } = useAgent();
  const [open, confirmed] = [useDialog(), useConfirmed()];
  const grants = useAll(
    ['grants', path],
    (query) => api.GET('/api/v1/orgs/{org}/agents/{slug}/grants', { params: { path, query } }),
    {
      refetchInterval: 15_000,
    },
  );
  const keyName = useKeyName();
  const nameOf = ({ key_id, name }: Schema['Grant']) => keyName(key_id, name);
  const ungranted = useKeys().data?.filter(({ id }) => grants.data?.every(({ key_id }) => key_id !== id)) ?? [];
  const hasModelBudgets = (grants.data ?? []).some((grant) => grant.monthly_provider_budget_micros != null);
  const add = can.manage && (
    <>
      {ungranted.length > 0 && (
        <DialogButton label="Grant a key" variant="default">
          <GrantForm path={path} keys={ungranted} />
        </DialogButton>
      )}
      <DialogButton label="New key" leftSection={<Plus />}>
        <NewGrantedKeyForm path={path} settings={settings} />
      </DialogButton>
    </>
  );
  return (
    <Section
      title="Keys with access"
      description="A key reaches only the agents that it is granted, and sees only its own tasks."
      actions={add}
    >
      <DataTable
        label="Keys with access"
        list={grants}
        empty={{
          icon: KeyRound,
          title: 'No key has access yet',
          text: 'Make a key, and hand it to the integrator with the endpoint.',
        }}
        columns={[
          { title: 'Key', cell: (grant) => <Named>{nameOf(grant)}</Named> },
          { title: 'Status', cell: ({ status }) => <Status of={status} /> },
          { title: 'Last used', cell: ({ last_used_at }) => <Time at={last_used_at} /> },
          { title: 'Limits and streaming', cell: (grant) => <Terms grant={grant} /> },
          { title: 'Spent this UTC month', rounded: true, micros: (grant) => grant.spent_micros },
          { title: 'Monthly budget', micros: (grant) => grant.monthly_budget_micros, none: <Muted>None</Muted> },
          hasModelBudgets && {
            title: 'Model budget',
            micros: (grant) => grant.monthly_provider_budget_micros,
            none: <Muted>None</Muted>,
            note: (grant) =>
              grant.monthly_provider_budget_micros != null && (
                <>
                  <Money micros={grant.provider_spent_micros} /> spent
                </>
              ),
          },
        ]}
        actions={
          can.manage && {
            name: nameOf,
            items: (grant) => [
              {
                label: 'Set budget',
                run: () => open(`Budget of ${nameOf(grant)}`, <BudgetForm path={path} grant={grant} />),
              },
              {
                label: 'Set limits and streaming',
                run: () => open(`Limits and streaming of ${nameOf(grant)}`, <TermsForm path={path} grant={grant} />),
              },
              {
                label: 'Rotate webhook secret',
                run: () =>
                  open(
                    `Rotate the webhook secret of ${nameOf(grant)}`,
                    <WebhookSecretForm path={path} grant={grant} />,
                  ),
              },
              confirmed({
                label: 'Revoke access',
                title: `Revoke the access of ${nameOf(grant)}?`,
                consequence:
                  'Its calls to this agent are refused at once, and its open tasks here are cancelled. Its other grants stay.',
                run: () =>
                  api.DELETE('/api/v1/orgs/{org}/agents/{slug}/grants/{key}', {
                    params: { path: { ...path, key: grant.key_id } },
                  }),
              }),
            ],
          }
        }
      />
    </Section>
  );
}
