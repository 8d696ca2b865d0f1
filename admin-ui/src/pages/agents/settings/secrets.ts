// A remote agent's secrets are never shown, so an edit could drop one unseen.

import { Refusal } from '../../../api/errors';
import type { Schema } from '../../../api/types';
import { checkWholeUrl, hasMoved, NOT_SENT_ON } from '../../../forms/address';
import { checkClientSecret } from '../../../upstream/values';
import type { RuntimeValues } from './runtime';

type Remote = Schema['RemoteSpec'];

function isElsewhere({ where, url, service }: RuntimeValues, stored: Remote) {
  if (where === 'url') return !stored.url || hasMoved(stored.url, url.trim());
  return service.name !== stored.service?.name || Number(service.port) !== stored.service.port;
}

const sameName = (one: string, other: string) => one.trim().toLowerCase() === other.trim().toLowerCase();

/** Asks for each value that is left empty and that the server would not keep. */
export function checkSecrets(values: RuntimeValues, runtime?: Schema['RuntimeSpec']) {
  if (values.kind !== 'remote' || values.where === 'backend') return;
  const stored: Remote = runtime?.kind === 'remote' ? runtime : {};
  if (values.where === 'url' && stored.url)
    checkWholeUrl('runtime.url', values.url.trim(), { url: stored.url, sealed: stored.url_sealed });

  const moved = isElsewhere(values, stored);
  const { kind, has_token, token, oauth } = values.identity;
  if (moved && kind === 'token' && has_token && !token)
    throw new Refusal(`The stored token ${NOT_SENT_ON}. Enter it again`, 'runtime.identity.token');
  if (kind === 'oauth') checkClientSecret('runtime.identity.oauth', oauth, stored.identity?.oauth, moved);

  for (const [index, { name, value, secret }] of values.headers.entries()) {
    if (value) continue;
    const field = `runtime.headers[${index}].value`;
    const old = stored.headers?.find((header) => sameName(header.name, name));
    // A stored value is kept only under the same name, and only while it stays secret.
    if (!old || old.value || Boolean(old.secret) !== secret)
      throw new Refusal('Enter its value, or remove this header', field);
    if (secret && moved) throw new Refusal(`The stored value ${NOT_SENT_ON}. Enter it again`, field);
  }
}
