// A sign-in through an organization's provider. This tab keeps what must outlast its visit there.

import { api, dataOf } from './client';
import { isMissing, Refusal } from './errors';
import { loginToken, setLoginToken } from './session';
import type { Schema } from './types';
import { checkWebAddress, codeIn, storageKey } from './visits';

const key = (name: string) => storageKey(`sso-${name}`);

/** The page to open after the next sign-in. */
export function rememberNext(next: string | undefined) {
  if (next) sessionStorage.setItem(key('next'), next);
  else sessionStorage.removeItem(key('next'));
}

export const rememberedNext = () => sessionStorage.getItem(key('next')) ?? undefined;

/** The organization that this browser last signed in to. */
export const lastSsoOrg = () => localStorage.getItem(key('org'));

/** Only a login by password proves whose account is being linked. */
export const canLink = (me: Schema['Me']) => !me.sso_org_id;

/** Leaves for the provider. `replace` is for a page that starts by itself, which Back must not return to. */
export async function startSso(org: string, { link = false, next = '', replace = false }) {
  const request = api.POST('/api/v1/auth/sso/{org}/start', { params: { path: { org } }, body: { link } });
  const { url, flow } = await dataOf(request).catch((error: Error) => {
    throw isMissing(error) ? new Refusal('This organization has no single sign-on.') : error;
  });
  checkWebAddress(url, 'The identity provider');
  sessionStorage.setItem(key(`flow:${org}`), flow);
  if (next) rememberNext(next);
  if (replace) location.replace(url);
  else location.assign(url);
}

/** Stores the login that the provider's answer gives, and gives the page that the user was heading for. */
export async function finishSso(org: string, answer: URLSearchParams) {
  const flow = sessionStorage.getItem(key(`flow:${org}`));
  sessionStorage.removeItem(key(`flow:${org}`));
  // First, or anybody's link could put words on this page.
  if (!flow) throw new Refusal('This sign-in has ended, or was not begun in this tab.');
  const { code, state } = codeIn(answer, 'The identity provider did not sign you in');
  const params = { path: { org } };
  const { token } = await dataOf(api.POST('/api/v1/auth/sso/{org}/finish', { params, body: { flow, state, code } }));
  // A browser holds one login, so nobody could use or end the one that this replaces.
  if (loginToken()) await api.POST('/api/v1/auth/logout').catch(() => undefined);
  setLoginToken(token);
  localStorage.setItem(key('org'), org);
  const next = rememberedNext();
  rememberNext(undefined);
  return next;
}
