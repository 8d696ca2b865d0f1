// OAuth settings as a form holds them, and as the API does.

import { Refusal } from '../api/errors';
import type { Schema } from '../api/types';
import { orNull } from '../lib/text';

type Settings = Schema['UpstreamOAuth'];

export const oauthValues = (stored?: Settings | null) => ({
  grant: stored?.grant ?? 'authorization_code',
  token_url: stored?.token_url ?? '',
  client_id: stored?.client_id ?? '',
  client_secret: '',
  has_client_secret: stored?.has_client_secret ?? false,
  keepSecret: stored?.has_client_secret ?? false,
  scope: stored?.scope ?? '',
  audience: stored?.audience ?? '',
});

export type OAuthValues = ReturnType<typeof oauthValues>;

export const oauthSettings = (values: OAuthValues): Settings => ({
  grant: values.grant,
  token_url: orNull(values.token_url.trim()),
  client_id: orNull(values.client_id.trim()),
  ...(values.keepSecret ? { has_client_secret: true } : { client_secret: orNull(values.client_secret) }),
  scope: orNull(values.scope.trim()),
  audience: orNull(values.audience.trim()),
});

/** Asks for the secret if the server would drop it. `moved` is whether the resource's own origin changes. */
export function checkClientSecret(
  field: string,
  values: OAuthValues,
  stored: Settings | null | undefined,
  moved: boolean,
) {
  const before = oauthValues(stored);
  const isSameClient = values.token_url.trim() === before.token_url && values.client_id.trim() === before.client_id;
  if (values.keepSecret && (moved || !isSameClient)) {
    throw new Refusal(
      'It is not kept for a new host, port, token URL or client ID. Switch this off, and enter it again',
      `${field}.keepSecret`,
    );
  }
}
