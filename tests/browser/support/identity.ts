import type { Page } from '@playwright/test';
import { generateKeyPairSync, createPrivateKey } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import Provider, { type Configuration } from 'oidc-provider';
import { PORTICO } from './api';
import { button, field, test } from './fixtures';

export const CLIENT = { client_id: 'portico', client_secret: 'the secret of the client' };

// The library's own pages fetch a font from the internet.
const LOGIN_PAGE = `<!doctype html><title>Identity provider</title><link rel="icon" href="data:,">
<form method="post">
  <label>User <input name="user"></label>
  <button>Sign in</button> <button name="refuse" value="yes">Refuse</button>
</form>`;

function signingKey() {
  // By way of PEM, because Node can deadlock while it exports a freshly generated key object as a JWK.
  const { privateKey } = generateKeyPairSync('rsa', {
    modulusLength: 2048,
    publicKeyEncoding: { type: 'spki', format: 'pem' },
    privateKeyEncoding: { type: 'pkcs8', format: 'pem' },
  });
  return createPrivateKey(privateKey).export({ format: 'jwk' });
}

async function interact(provider: Provider, request: IncomingMessage, response: ServerResponse) {
  if (request.method === 'GET') return void response.writeHead(200, { 'Content-Type': 'text/html' }).end(LOGIN_PAGE);
  const form = new URLSearchParams(await text(request));
  if (form.has('refuse')) {
    return provider.interactionFinished(request, response, { error: 'access_denied', error_description: 'Refused' });
  }
  const accountId = form.get('user') ?? '';
  const { client_id, scope, resource } = (await provider.interactionDetails(request, response)).params;
  const grant = new provider.Grant({ accountId, clientId: String(client_id) });
  grant.addOIDCScope(String(scope));
  if (typeof resource === 'string') grant.addResourceScope(resource, String(scope));
  await provider.interactionFinished(request, response, {
    login: { accountId },
    consent: { grantId: await grant.save() },
  });
}

export async function signInAs(page: Page, user: string) {
  await field(page, 'User').fill(user);
  await button(page, 'Sign in').click();
  await page.waitForURL(`${PORTICO}/**`);
  // Or the provider would not ask the next person who they are.
  await page.context().clearCookies();
}

/** Answers a request ahead of the provider, or else gives undefined. */
type Route = (provider: Provider, request: IncomingMessage, response: ServerResponse) => Promise<void> | undefined;

/** `oidc-provider` on loopback. It requires PKCE. */
export class OAuthServer {
  private readonly server = createServer();
  issuer = '';

  protected async listen(configuration: Configuration, route?: Route) {
    await once(this.server.listen(0, '127.0.0.1'), 'listening');
    this.issuer = `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
    const provider = new Provider(this.issuer, {
      ...configuration,
      features: { ...configuration.features, devInteractions: { enabled: false } },
      pkce: { required: () => true },
      jwks: { keys: [signingKey()] },
      cookies: { keys: ['signs its cookies'] },
      ttl: {
        AccessToken: 600,
        ClientCredentials: 600,
        Grant: 600,
        IdToken: 600,
        Interaction: 600,
        RefreshToken: 600,
        Session: 600,
      },
    });
    const serve = provider.callback();
    this.server.on('request', (request: IncomingMessage, response: ServerResponse) => {
      const isLogin = request.url?.startsWith('/interaction/');
      const answered = isLogin ? interact(provider, request, response) : route?.(provider, request, response);
      (answered ?? serve(request, response)).catch(() => response.destroy());
    });
    return provider;
  }

  stop() {
    this.server.close().closeAllConnections();
  }
}

/** A real OpenID provider. It gives emails only from its userinfo endpoint. */
export class IdentityProvider extends OAuthServer {
  /** `emails` has each user's, by the name that they sign in with. */
  async start(redirectUri: string, emails: Record<string, string>) {
    await this.listen({
      clients: [{ ...CLIENT, redirect_uris: [redirectUri] }],
      claims: { email: ['email', 'email_verified'] },
      findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, email: emails[sub], email_verified: true }) }),
    });
  }
}

/** For a test that starts the provider once it knows the redirect URI. */
export const testWithProvider = test.extend<{ provider: IdentityProvider }>({
  // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern.
  provider: async ({}, use) => {
    const provider = new IdentityProvider();
    await use(provider);
    provider.stop();
  },
});
