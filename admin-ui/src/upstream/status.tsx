// Whether a connector's or a remote agent's tokens are in order.

import type { Schema } from '../api/types';
import { withLabels } from '../api/words';
import { capitalize } from '../lib/text';
import { Badge, type Tone } from '../ui/badges';

export type OAuthStatus = Schema['UpstreamOAuthStatus'];

const STATES: Record<OAuthStatus['state'], [Tone, string]> = {
  not_connected: ['warn', 'Not connected'],
  connected: ['good', 'Connected'],
  failing: ['warn', 'OAuth failing'],
  lost: ['bad', 'Consent lost'],
};

export const takesConsent = (status: OAuthStatus) => Boolean(status.redirect_uri);

/** Whether it cannot be called until an admin consents. */
export const needsConsent = (status: OAuthStatus) =>
  takesConsent(status) && (status.state === 'not_connected' || status.state === 'lost');

export const causeOf = ({ cause }: OAuthStatus) => cause && capitalize(withLabels(cause));

export function OAuthBadge({ status }: { status: OAuthStatus }) {
  // Client credentials get their first token when a call needs one, so nothing is amiss.
  if (status.state === 'not_connected' && !takesConsent(status)) return <Badge>No token yet</Badge>;
  const [tone, label] = STATES[status.state];
  return <Badge tone={tone}>{label}</Badge>;
}
