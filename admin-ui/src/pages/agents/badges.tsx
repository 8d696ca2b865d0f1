import { useConnectors } from '../../api/resources';
import type { Agent, Schema } from '../../api/types';
import { Badge, type Tone } from '../../ui/badges';
import { needsConsent, OAuthBadge } from '../../upstream/status';

const HEALTH: Record<Schema['HealthState'], [Tone, string]> = {
  unknown: ['neutral', 'Not called yet'],
  healthy: ['good', 'Healthy'],
  failing: ['warn', 'Failing'],
  open: ['bad', 'Unavailable'],
};

export function HealthBadge({ agent: { health } }: { agent: Agent }) {
  return health && <Badge tone={HEALTH[health.state][0]}>{HEALTH[health.state][1]}</Badge>;
}

/** Only what an admin must put right, for the agent itself or for one of its connectors. */
export function OAuthTroubleBadge({ agent: { oauth_status: own, runtime } }: { agent: Agent }) {
  const ids = runtime.kind === 'llm' ? (runtime.connectors ?? []) : [];
  const connectors = useConnectors({ enabled: ids.length > 0 }).data ?? [];
  if (own) return (needsConsent(own) || own.state === 'failing') && <OAuthBadge status={own} />;
  const isCutOff = connectors.some(
    ({ id, oauth_status }) => ids.includes(id) && oauth_status && needsConsent(oauth_status),
  );
  return isCutOff && <Badge tone="bad">A connector needs consent</Badge>;
}

export function ExposureBadge({ agent }: { agent: Agent }) {
  return agent.a2a_enabled ? <Badge tone="good">A2A on</Badge> : <Badge>A2A off</Badge>;
}
