import { Button } from '@mantine/core';
import { Notice } from '../../../ui/feedback';
import { Section } from '../../../ui/layout';
import { Facts, Time } from '../../../ui/values';
import { useConsentActions } from '../../../upstream/actions';
import { causeOf, needsConsent, OAuthBadge, type OAuthStatus } from '../../../upstream/status';
import { useAgent } from '../current';

/** Whether Portico has a token for a remote agent, and the consent that gets one. */
export function RemoteOAuth({ status }: { status: OAuthStatus }) {
  const { agent, path } = useAgent();
  const actions = useConsentActions()({ id: agent.id, name: agent.name, path, status });
  const buttons = Object.values(actions).map(({ label, run, danger }) => (
    <Button
      key={danger ? 'disconnect' : 'connect'}
      variant={needsConsent(status) && !danger ? 'filled' : 'default'}
      c={danger ? 'var(--bad)' : undefined}
      onClick={run}
    >
      {label}
    </Button>
  ));
  const description = needsConsent(status)
    ? 'Its tasks fail until an owner or admin connects it.'
    : 'Portico gets its tokens, and renews them.';
  return (
    <Section card title="OAuth" description={description} actions={buttons}>
      <Facts
        of={{
          Status: <OAuthBadge status={status} />,
          Consented: status.consented_at && <Time at={status.consented_at} />,
        }}
      />
      {status.cause && <Notice tone={status.state === 'lost' ? 'bad' : 'warn'}>{causeOf(status)}</Notice>}
    </Section>
  );
}
