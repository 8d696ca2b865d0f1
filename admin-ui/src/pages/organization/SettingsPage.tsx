import { Button } from '@mantine/core';
import type { ReactNode } from 'react';
import { useNavigate } from 'react-router';
import { api, dataOf } from '../../api/client';
import { useAction } from '../../api/queries';
import { useBalance } from '../../api/resources';
import { ConfirmButton } from '../../forms/confirm';
import { RenameForm } from '../../forms/NameForm';
import { saveFile } from '../../lib/download';
import { preciseMoney } from '../../lib/money';
import { useOrg } from '../../shell/org';
import { Notice, ReadOnlyNotice } from '../../ui/feedback';
import { Page, Section } from '../../ui/layout';
import { Deliveries } from '../activity/Deliveries';
import { ContentRetention } from './ContentRetention';
import { Coordination } from './Coordination';
import { SupportAccess } from './SupportAccess';

interface ExitProps {
  verb: string;
  consequence: string;
  /** What else the confirmation says. */
  warning?: ReactNode;
  run: () => Promise<unknown>;
}

/** A way to lose the organization, after which its pages are gone. */
function Exit({ verb, consequence, warning, run }: ExitProps) {
  const { org } = useOrg();
  const navigate = useNavigate();
  async function exit() {
    await run();
    await navigate('/', { flushSync: true });
  }
  const button = (
    <ConfirmButton
      label={`${verb} organization`}
      title={`${verb} ${org.name}?`}
      consequence={consequence}
      warning={warning}
      run={exit}
    />
  );
  return <Section card title={`${verb} this organization`} description={consequence} actions={button} />;
}

function LostBalance() {
  const micros = useBalance().data?.balance_micros;
  if (!micros || micros < 0) return null;
  return (
    <Notice tone="warn">
      Its balance of <strong>{preciseMoney(micros)}</strong> can no longer be spent, and Portico does not refund or move
      it.
    </Notice>
  );
}

function DataExport() {
  const { path } = useOrg();
  const save = useAction(async () => {
    const request = api.GET('/api/v1/orgs/{org}/export', { params: { path }, parseAs: 'blob' });
    saveFile('portico-export.jsonl', await dataOf(request));
  });
  const button = (
    <Button variant="default" aria-busy={save.isPending} onClick={() => save.mutate()}>
      {save.isPending ? 'Exporting…' : 'Export data'}
    </Button>
  );
  const description = 'Everything that this organization has stored, except its secrets, as JSON lines.';
  return <Section card title="Export" description={description} actions={button} />;
}

export function SettingsPage() {
  const { org, me, path, can } = useOrg();
  return (
    <Page title="Settings">
      {!can.manage && <ReadOnlyNotice />}
      <Section
        card
        title="Organization"
        description={
          <>
            Its ID in the API is <code>{org.id}</code>
          </>
        }
      >
        <RenameForm
          stored={org}
          read={() => api.GET('/api/v1/orgs/{org}', { params: { path } })}
          write={({ body, headers }) => api.PATCH('/api/v1/orgs/{org}', { params: { path }, body, headers })}
          success="Organization renamed"
          readOnly={!can.manage}
        />
      </Section>
      <ContentRetention />
      <SupportAccess />
      {can.readSettings && (
        <>
          <Coordination />
          <Section title="Webhook deliveries" description="To callers, and for your approval and low-balance webhooks.">
            <Deliveries />
          </Section>
        </>
      )}
      {org.role === 'owner' && <DataExport />}
      {org.role && (
        <Exit
          verb="Leave"
          consequence="You will need a new invitation to come back, and the open invitations that you made are withdrawn. The last owner cannot leave."
          run={() => api.DELETE('/api/v1/orgs/{org}/members/{user}', { params: { path: { ...path, user: me.id } } })}
        />
      )}
      {can.deleteOrg && (
        <Exit
          verb="Delete"
          warning={<LostBalance />}
          consequence="Its agents, keys, memberships and open tasks end at once, and everything but its ledger and usage is erased. This cannot be undone."
          run={() => api.DELETE('/api/v1/orgs/{org}', { params: { path } })}
        />
      )}
    </Page>
  );
}
