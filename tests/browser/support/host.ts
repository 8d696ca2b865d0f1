import {
  Client,
  StreamableHTTPClientTransport,
  UnauthorizedError,
  type OAuthClientProvider,
  type OAuthDiscoveryState,
  type StoredOAuthClientInformation,
  type StoredOAuthTokens,
  type StreamableHTTPClientTransportOptions,
} from '@modelcontextprotocol/client';
import { expect } from '@playwright/test';
import { PORTICO } from './api';

/** It passes through the console's address and a sign-in, and must come back as it was. */
const STATE = 'a b&c=d/é#%41+?';

/** Calls a tool with the official MCP client, and gives the first block of its result. */
export async function callTool(
  url: string,
  options: StreamableHTTPClientTransportOptions,
  name: string,
  message: string,
) {
  const client = new Client({ name: 'host', version: '1' });
  try {
    await client.connect(new StreamableHTTPClientTransport(new URL(url), options));
    return (await client.callTool({ name, arguments: { message } })).content[0];
  } finally {
    await client.close();
  }
}

/** An MCP host that knows only an endpoint's URL and its own identity. It stores things, and the SDK does the rest. */
export class Host {
  private authorizationUrl = '';
  private readonly options: { authProvider: OAuthClientProvider };

  /** Without `client`, it goes by its metadata document. */
  constructor(
    private readonly url: string,
    origin: string,
    client: StoredOAuthClientInformation = { client_id: `${origin}/client.json` },
  ) {
    client = { ...client, issuer: PORTICO };
    let tokens: StoredOAuthTokens | undefined;
    let discovered: OAuthDiscoveryState | undefined;
    let verifier = '';
    const redirectUrl = `${origin}/callback`;
    const authProvider: OAuthClientProvider = {
      redirectUrl,
      clientMetadata: { redirect_uris: [redirectUrl] },
      state: () => STATE,
      clientInformation: () => client,
      saveClientInformation: (saved) => void (client = saved),
      discoveryState: () => discovered,
      saveDiscoveryState: (saved) => void (discovered = saved),
      tokens: () => tokens,
      saveTokens: (saved) => void (tokens = saved),
      invalidateCredentials: () => void (tokens = undefined),
      codeVerifier: () => verifier,
      saveCodeVerifier: (saved) => void (verifier = saved),
      redirectToAuthorization: (url) => void (this.authorizationUrl = url.href),
    };
    this.options = { authProvider };
  }

  call(tool: string, message: string) {
    return callTool(this.url, this.options, tool, message);
  }

  /** Is refused, and gives the address that the SDK would open in the user's browser. */
  async askToAuthorize() {
    await expect(this.call('any', 'Hello')).rejects.toThrow(UnauthorizedError);
    return this.authorizationUrl;
  }

  async finish(callback: string) {
    const answer = new URL(callback).searchParams;
    expect(answer.get('state')).toBe(STATE);
    await new StreamableHTTPClientTransport(new URL(this.url), this.options).finishAuth(answer);
  }
}
