import type { IncomingMessage, ServerResponse } from 'node:http';
import { json } from 'node:stream/consumers';
import type Provider from 'oidc-provider';
import { sendJson } from './http';
import { CLIENT, OAuthServer } from './identity';
import { Shop, type McpRequest } from './shop';

const METADATA = '/.well-known/oauth-protected-resource';

/** An MCP server at /mcp and a simple task agent at /remote, which take only their own authorization server's tokens. */
export class Guarded extends OAuthServer {
  private readonly shop = new Shop();
  private readonly revocations: (() => Promise<void>)[] = [];

  async start() {
    const provider = await this.listen(
      {
        clients: [{ ...CLIENT, grant_types: ['client_credentials'], response_types: [] }],
        findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub }) }),
        features: {
          clientCredentials: { enabled: true },
          registration: { enabled: true },
          resourceIndicators: { getResourceServerInfo: () => ({ scope: 'orders' }) },
        },
      },
      (provider, request, response) => this.route(provider, request, response),
    );
    provider.on('grant.saved', (grant) => this.revocations.push(() => grant.destroy()));
  }

  /** As a user would at the authorization server. */
  async revokeConsents() {
    for (const revoke of this.revocations.splice(0)) await revoke();
  }

  private route(provider: Provider, request: IncomingMessage, response: ServerResponse) {
    const path = request.url ?? '';
    if (path.startsWith(METADATA)) {
      const resource = this.issuer + path.slice(METADATA.length);
      sendJson(response, 200, { resource, authorization_servers: [this.issuer], scopes_supported: ['orders'] });
      return Promise.resolve();
    }
    return /^\/(mcp|remote)/.test(path) ? this.serve(provider, request, response) : undefined;
  }

  private async serve(provider: Provider, request: IncomingMessage, response: ServerResponse) {
    const holder = await holderOf(provider, request.headers.authorization?.replace('Bearer ', '') ?? '');
    if (!holder) return sendJson(response, 401, {});
    if (request.url !== '/mcp') return sendJson(response, 200, { result: `Done for ${holder}.` });
    if (request.method !== 'POST') return sendJson(response, 405, {});
    this.shop.respond((await json(request)) as McpRequest, response);
  }
}

/** The user or client whose token it is, while it is good. */
async function holderOf(provider: Provider, token: string) {
  const access = await provider.AccessToken.find(token);
  if (access) return (await provider.Grant.find(access.grantId))?.accountId;
  return (await provider.ClientCredentials.find(token))?.clientId;
}
