// What a sign-in and an OAuth consent share: this tab visits a server that a tenant chose, and comes back with a code.

import { Refusal } from './errors';

/** Two installations can share an origin, under different path prefixes. */
export const storageKey = (name: string) => `portico:${location.pathname}:${name}`;

/** A `javascript:` address would run as the console. `server` begins a sentence. */
export function checkWebAddress(url: string, server: string) {
  if (!/^https?:/i.test(url)) throw new Refusal(`${server}'s address is not a web address.`);
}

/** The code and state of the server's answer. Without them it refuses, with the server's reason after `refused`. */
export function codeIn(answer: URLSearchParams, refused: string) {
  const [code, state] = [answer.get('code'), answer.get('state')];
  if (code && state) return { code, state };
  throw new Refusal(`${refused}: ${answer.get('error_description') ?? answer.get('error') ?? 'it gave no code'}`);
}
