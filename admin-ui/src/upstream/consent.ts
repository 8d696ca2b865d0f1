// An admin's consent for a connector or a remote agent. This tab keeps what must outlast its visit to the server.

import { api, dataOf } from '../api/client';
import { Refusal } from '../api/errors';
import { checkWebAddress, codeIn, storageKey } from '../api/visits';
import { orgAddress } from '../shell/org';

/** The path parameters of a connector's routes, or of an agent's. */
export type UpstreamPath = { org: string; connector: string } | { org: string; slug: string };

interface Begun {
  path: UpstreamPath;
  flow: string;
}

const CONNECTOR = '/api/v1/orgs/{org}/connectors/{connector}/consent';
const AGENT = '/api/v1/orgs/{org}/agents/{slug}/consent';

const key = (id: string) => storageKey(`upstream-oauth:${id}`);

/** The page that shows it. */
export const pageOf = (path: UpstreamPath) =>
  orgAddress(path.org, 'slug' in path ? `agents/${path.slug}/settings` : 'connectors');

/** Leaves for the authorization server. `id` is the connector's or the agent's, which the answer comes back under. */
export async function startConsent(id: string, path: UpstreamPath) {
  const { url, flow } = await dataOf(
    'slug' in path
      ? api.POST(`${AGENT}/start`, { params: { path } })
      : api.POST(`${CONNECTOR}/start`, { params: { path } }),
  );
  checkWebAddress(url, 'The authorization server');
  sessionStorage.setItem(key(id), JSON.stringify({ path, flow } satisfies Begun));
  location.assign(url);
}

export const begunConsent = (id: string) => JSON.parse(sessionStorage.getItem(key(id)) ?? 'null') as Begun | null;

/** Gives the page to go back to. */
export async function finishConsent(id: string, answer: URLSearchParams) {
  const begun = begunConsent(id);
  sessionStorage.removeItem(key(id));
  // First, or anybody's link could put words on this page.
  if (!begun) throw new Refusal('This attempt to connect has ended, or was not begun in this tab.');
  const { path, flow } = begun;
  const body = { flow, ...codeIn(answer, 'The authorization server gave no access'), iss: answer.get('iss') };
  await ('slug' in path
    ? api.POST(`${AGENT}/finish`, { params: { path }, body })
    : api.POST(`${CONNECTOR}/finish`, { params: { path }, body }));
  return pageOf(path);
}

export const withdrawConsent = (path: UpstreamPath) =>
  'slug' in path ? api.DELETE(AGENT, { params: { path } }) : api.DELETE(CONNECTOR, { params: { path } });
