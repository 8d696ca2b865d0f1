import { createPublicKey, generateKeyPairSync, sign } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { Model, type Completion } from './model';
import { Shop, type McpRequest } from './shop';
import { Vendor } from './vendor';

/** Everything that Portico calls, on one loopback port: models, tools, a remote agent, an issuer and a webhook. */
export class Outside {
  readonly model = new Model();
  readonly vendor = new Vendor();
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
  private readonly server = createServer(
    (request, response) => void this.route(request, response).catch(() => response.destroy()),
  );

  get url() {
    return `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  async start() {
    await once(this.server.listen(0, '127.0.0.1'), 'listening');
  }

  stop() {
    this.server.close().closeAllConnections();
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
    const reply = (status: number, body?: object) =>
      void response.writeHead(status, { 'Content-Type': 'application/json' }).end(JSON.stringify(body));
    const body = request.method === 'POST' ? await json(request) : undefined;
    this.headers[request.url ?? ''] = request.headers;
    if (request.url?.startsWith('/vendor/')) return this.vendor.respond(request, body as object, response);
    switch (`${request.method} ${request.url}`) {
      case 'GET /v1/models':
        return reply(200, { data: [{ id: 'large' }] });
      case 'POST /v1/chat/completions':
        return this.model.respond(body as Completion, response);
      case 'POST /mcp?key=k7Qw9z':
      case 'POST /mcp': {
        const { id } = body as McpRequest;
        const result = this.shop.answer(body as McpRequest);
        if (id === undefined) return reply(202);
        return reply(200, {
          jsonrpc: '2.0',
          id,
          ...(result ? { result } : { error: { code: -32601, message: 'No such method' } }),
        });
      }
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
      case 'POST /webhook':
        this.webhooks.push(body);
        return reply(200, {});
      default:
        return reply(405, {});
    }
  }
}
