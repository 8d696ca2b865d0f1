// An OpenID provider with the code flow and token exchange (RFC 8693). Arguments: the issuer's URL, the audience,
// and the claim that names a token's client: `act` as in the RFC, or `azp` as Keycloak has it.
import { createPrivateKey, createPublicKey, generateKeyPairSync, randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import { jwtVerify } from 'jose';
import Provider, { errors } from 'oidc-provider';

const [issuer, audience, actorClaim] = process.argv.slice(2);
const EXCHANGE = 'urn:ietf:params:oauth:grant-type:token-exchange';
const RESOURCE = 'urn:example:agents';
// By way of PEM, because Node can deadlock while it exports a freshly generated key object as a JWK.
const generated = generateKeyPairSync('rsa', {
  modulusLength: 2048,
  publicKeyEncoding: { type: 'spki', format: 'pem' },
  privateKeyEncoding: { type: 'pkcs8', format: 'pem' },
});
const privateKey = createPrivateKey(generated.privateKey);
const publicKey = createPublicKey(generated.publicKey);

const resourceServer = (audience) => ({ audience, scope: 'agents', accessTokenFormat: 'jwt' });

const service = (id) => ({
  client_id: id,
  client_secret: `${id}-secret`,
  token_endpoint_auth_method: 'client_secret_post',
  grant_types: [EXCHANGE],
  response_types: [],
});

const provider = new Provider(issuer, {
  clients: [
    { client_id: 'web-app', token_endpoint_auth_method: 'none', redirect_uris: [`${issuer}/signed-in`] },
    service('my-service-client'),
    service('unlisted-client'),
  ],
  jwks: { keys: [privateKey.export({ format: 'jwk' })] },
  cookies: { keys: [randomUUID()] },
  routes: { token: '/protocol/openid-connect/token', jwks: '/protocol/openid-connect/certs' },
  ttl: { AccessToken: 3600, Grant: 3600, IdToken: 3600, Interaction: 3600, Session: 3600 },
  findAccount: (ctx, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
  features: {
    resourceIndicators: {
      defaultResource: () => RESOURCE,
      useGrantedResource: () => true,
      getResourceServerInfo: () => resourceServer(audience),
    },
  },
  extraTokenClaims: (ctx, { accountId, clientId, gty }) => ({
    email: `${accountId}@example.com`,
    ...(actorClaim === 'azp' ? { azp: clientId } : gty === EXCHANGE && { act: { sub: clientId } }),
  }),
});

async function exchange(ctx) {
  const { client, params } = ctx.oidc;
  const { payload } = await jwtVerify(params.subject_token, publicKey, { issuer }).catch(() => {
    throw new errors.InvalidGrant('the subject token is not valid');
  });
  const token = new provider.AccessToken({ accountId: payload.sub, client, gty: EXCHANGE });
  token.resourceServer = new provider.ResourceServer(RESOURCE, resourceServer(params.audience));
  ctx.body = {
    access_token: await token.save(),
    issued_token_type: 'urn:ietf:params:oauth:token-type:access_token',
    token_type: 'Bearer',
    expires_in: token.expiration,
  };
}

provider.registerGrantType(EXCHANGE, exchange, ['subject_token', 'audience']);
provider.on('server_error', (ctx, error) => console.error(error));

const { hostname, port, pathname } = new URL(issuer);
const handle = provider.callback();
createServer((request, response) => {
  // The provider learns where it is mounted from the difference between these two.
  [request.originalUrl, request.url] = [request.url, request.url.slice(pathname.length)];
  handle(request, response);
}).listen(port, hostname);
