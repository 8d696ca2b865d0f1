// The server drops stored credentials when their address changes. Forms ask for them again instead.

import { Refusal } from '../api/errors';

const originOf = (url: string) => (URL.canParse(url) ? new URL(url).origin : undefined);

/** Whether the scheme, host or port differs. A URL that cannot be read is left for the server to refuse. */
export const hasMoved = (stored: string, url: string) => URL.canParse(url) && originOf(url) !== originOf(stored);

export const NOT_SENT_ON = 'is not sent to a new host or port';

/** A sealed URL is shown as its origin, so editing just that would lose the hidden rest. */
export function checkWholeUrl(field: string, url: string, stored: { url: string; sealed?: boolean }) {
  if (stored.sealed && url !== stored.url && url === originOf(url))
    throw new Refusal('The hidden rest of the old URL is not kept. Enter the whole URL, or end it with /', field);
}

/** A webhook's URL has at least the path `/`, unless it is sealed. */
export function checkWholeWebhookUrl(field: string, url: string, stored?: string | null) {
  if (stored) checkWholeUrl(field, url, { url: stored, sealed: stored === originOf(stored) });
}
