// Reading a configuration file, and sending it.

import { api, dataOf } from '../../api/client';
import { Refusal } from '../../api/errors';

export const YAML = 'application/yaml';

const MAX_BYTES = 2 * 1024 ** 2;

export interface Draft {
  text: string;
  prune: boolean;
}

/** As the server would: `File.text` takes UTF-16, which some Windows tools write, for UTF-8. */
export async function readFile(file: File) {
  if (file.size > MAX_BYTES) throw new Refusal('It is over the limit of 2 MiB');
  const bytes = new Uint8Array(await file.arrayBuffer());
  const encoding = { '255,254': 'utf-16le', '254,255': 'utf-16be' }[bytes.slice(0, 2).join()] ?? 'utf-8';
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    throw new Refusal('It must be saved as UTF-8, or as UTF-16 with a byte order mark');
  }
}

export async function send(path: { org: string }, { text, prune }: Draft, dry_run: boolean) {
  const request = api.PUT('/api/v1/orgs/{org}/config', {
    params: { path, query: { dry_run, prune } },
    headers: { 'Content-Type': YAML },
    body: text,
    bodySerializer: (body) => body,
  });
  try {
    return await dataOf(request);
  } catch (error) {
    // The file has the API's own names, so they are not turned into the forms' labels.
    throw error instanceof Refusal && error.sent ? new Refusal(error.sent.detail, null, error.status) : error;
  }
}
