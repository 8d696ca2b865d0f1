// An authorization server for connectors and remote agents, at the issuer's URL that is its argument. Its refresh tokens
// rotate, and a second use of one ends the consent. GET /issued lists what it has issued, and POST /revoke ends all consents.
import { generateKeyPairSync, createPrivateKey, randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import Provider from 'oidc-provider';

const [issuer] = process.argv.slice(2);
// By way of PEM, because Node can deadlock while it exports a freshly generated key object as a JWK.
const { privateKey } = generateKeyPairSync('rsa', {
  modulusLength: 2048,
  publicKeyEncoding: { type: 'spki', format: 'pem' },
  privateKeyEncoding: { type: 'pkcs8', format: 'pem' },
});

const provider = new Provider(issuer, {
  clients: [
    {
      client_id: 'service',
      client_secret: 'the-services-own-secret',
      grant_types: ['client_credentials'],
      response_types: [],
    },
  ],
  jwks: { keys: [createPrivateKey(privateKey).export({ format: 'jwk' })] },
  cookies: { keys: [randomUUID()] },
  ttl: { Grant: 3600, Interaction: 3600, Session: 3600, RefreshToken: 3600, AccessToken: 3600, ClientCredentials: 3600 },
  findAccount: (ctx, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
  rotateRefreshToken: true,
  features: {
    clientCredentials: { enabled: true },
    registration: { enabled: true },
    resourceIndicators: {
      getResourceServerInfo: (ctx, audience) => ({ audience, scope: 'orders', accessTokenFormat: 'jwt' }),
    },
  },
});

const issued = [];
const grantIds = new Set();
provider.on('grant.saved', (grant) => grantIds.add(grant.jti));
provider.on('server_error', (ctx, error) => console.error(error));
provider.use(async (ctx, next) => {
  if (ctx.path === '/issued') {
    ctx.body = issued;
  } else if (ctx.path === '/revoke') {
    for (const id of grantIds) await (await provider.Grant.find(id))?.destroy();
    ctx.body = {};
  } else {
    await next();
    if (ctx.path === '/token') {
      issued.push({ grant: ctx.oidc.params.grant_type, resource: ctx.oidc.params.resource, ...ctx.body });
    }
  }
});

const { hostname, port } = new URL(issuer);
createServer(provider.callback()).listen(port, hostname);
