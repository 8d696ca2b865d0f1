import { createPublicKey, generateKeyPairSync, sign } from 'node:crypto';
import { once } from 'node:events';
import {
  createServer,
  type IncomingHttpHeaders,
  type IncomingMessage,
  type Server,
  type ServerResponse,
} from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { sendJson } from './http';
import { Model, VENDOR_KEY, type ModelRequest } from './model';
import { Shop, type McpRequest } from './shop';

/** Everything that Portico calls, on one loopback port: models, tools, a remote agent, an issuer and a webhook. */
export class Outside {
  readonly model = new Model(['large']);
  readonly vendor = new Model(['cold', 'large', 'small', 'wordy'], VENDOR_KEY);
  readonly shop = new Shop();
  readonly webhooks: unknown[] = [];
  /** The headers of the latest request to each path. */
  readonly headers: Record<string, IncomingHttpHeaders> = {};
  remoteIsUp = true;
  // As PEM, because Node can deadlock while it exports a freshly generated key object as a JWK.
  private readonly keys = generateKeyPairSync('ec', {
    namedCurve: 'P-256',
    publicKeyEncoding: { type: 'spki', format: 'pem' },
    privateKeyEncoding: { type: 'pkcs8', format: 'pem' },
  });
  private readonly servers: Server[] = [];
  url = '';

  async start() {
    this.url = await this.anotherPort();
  }

  /** Serves the same things at one more origin, and gives its URL. */
  async anotherPort() {
    const server = createServer(
      (request, response) => void this.route(request, response).catch(() => response.destroy()),
    );
    this.servers.push(server);
    await once(server.listen(0, '127.0.0.1'), 'listening');
    return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  }

  stop() {
    for (const server of this.servers) server.close().closeAllConnections();
  }

  /** A JWT from this issuer. */
  token(claims: object) {
    const payload = { iss: this.url, exp: Math.floor(Date.now() / 1000) + 3600, ...claims };
    const signed = [{ alg: 'ES256', kid: 'one' }, payload]
      .map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'))
      .join('.');
    return `${signed}.${sign('sha256', Buffer.from(signed), { key: this.keys.privateKey, dsaEncoding: 'ieee-p1363' }).toString('base64url')}`;
  }

  private async route(request: IncomingMessage, response: ServerResponse) {
    const reply = (status: number, body?: object) => sendJson(response, status, body);
    const body = request.method === 'POST' ? await json(request) : undefined;
    this.headers[request.url ?? ''] = request.headers;
    if (request.url?.startsWith('/vendor/')) return this.vendor.respond(request, body as ModelRequest, response);
    if (request.url?.startsWith('/v1/')) return this.model.respond(request, body as ModelRequest, response);
    if (request.url?.startsWith('/callback?')) return reply(200, {});
    switch (`${request.method} ${request.url}`) {
      case 'POST /mcp?key=k7Qw9z':
      case 'POST /mcp':
        return this.shop.respond(body as McpRequest, response);
      // A service name has no path.
      case 'GET /health':
      case 'GET /remote/health':
        return reply(this.remoteIsUp ? 200 : 503, {});
      case 'POST /task':
      case 'POST /remote/task':
        return reply(200, { result: 'Triaged.' });
      case 'GET /skilled/.well-known/agent-card.json':
        return reply(200, {
          name: 'Forecaster',
          url: `${this.url}/skilled`,
          capabilities: { streaming: true },
          skills: [{ id: 'weather', name: 'Weather', description: 'Forecasts.' }],
        });
      case 'GET /keys':
        return reply(200, {
          keys: [{ ...createPublicKey(this.keys.publicKey).export({ format: 'jwk' }), kid: 'one' }],
        });
      // An MCP host's metadata document.
      case 'GET /client.json':
        return reply(200, { client_id: `${this.url}/client.json`, redirect_uris: [`${this.url}/callback`] });
      case 'POST /webhook':
        this.webhooks.push(body);
        return reply(200, {});
      default:
        return reply(405, {});
    }
  }
}
