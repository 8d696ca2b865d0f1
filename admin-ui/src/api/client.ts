import createClient from 'openapi-fetch';
import { parseJson } from '../lib/json';
import { Refusal, unreachable } from './errors';
import type { paths } from './schema';
import { loginToken, setLoginToken } from './session';

/** Relative to the page, because the public URL can have a path prefix. */
export const baseUrl = new URL('.', location.href).href.replace(/\/$/, '');

/** The generated client. Every failure is thrown as a `Refusal`. */
export const api = createClient<paths>({ baseUrl });

async function withExactJson(response: Response) {
  if (!response.headers.get('Content-Type')?.startsWith('application/json')) return undefined;
  const body = await response.blob();
  const exact = new Response(body, response);
  // The client calls `json` only on a response that states its length.
  exact.headers.set('Content-Length', String(body.size));
  exact.json = async () => parseJson(await body.text());
  return exact;
}

api.use({
  onRequest({ request }) {
    const token = loginToken();
    if (token) request.headers.set('Authorization', `Bearer ${token}`);
  },
  async onResponse({ request, response }) {
    if (response.ok) return withExactJson(response);
    // A late answer to an older login must not end the current one.
    if (response.status === 401 && request.headers.get('Authorization') === `Bearer ${loginToken()}`)
      setLoginToken(null);
    throw Refusal.fromBody(response.status, await response.text());
  },
  onError: ({ request }) => (request.signal.aborted ? undefined : unreachable()),
});

export type Call<T> = Promise<{ data?: T }>;

/** For a route that can also answer in CSV, when it is not asked to. */
export const inJson = <T>(call: Call<T>) => call as Call<Exclude<T, string>>;

export async function dataOf<T>(call: Call<T>) {
  return (await call).data as T;
}
