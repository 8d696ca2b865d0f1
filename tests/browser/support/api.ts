// The management API, for setting up what a test is not about.

import { randomUUID } from 'node:crypto';

export const PORTICO = process.env.PORTICO_URL ?? '';
export const PASSWORD = 'a long enough password';

export const uniqueEmail = (name: string) => `${name}.${randomUUID().slice(0, 4)}${Date.now() % 1000}@example.com`;

/** The routes under a prefix, called with a token. */
export class Api {
  constructor(
    readonly token = '',
    readonly prefix = '/api/v1',
  ) {}

  send(method: string, path: string, body?: object) {
    const json = body && !(body instanceof FormData);
    const headers = { Authorization: `Bearer ${this.token}`, ...(json && { 'Content-Type': 'application/json' }) };
    return fetch(PORTICO + this.prefix + path, { method, headers, body: json ? JSON.stringify(body) : body });
  }

  async call<Reply = { id: string }>(method: string, path: string, body?: object) {
    const response = await this.send(method, path, body);
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${text}`);
    return JSON.parse(text || 'null') as Reply;
  }

  async list<Item = { id: string }>(path: string) {
    return (await this.call<{ items: Item[] }>('GET', path)).items;
  }
}

export const platform = new Api(process.env.PORTICO_ADMIN_TOKEN, '/api/platform');

export async function signUp(email: string, invitation?: string) {
  const { token } = await new Api().call<{ token: string }>('POST', '/auth/signup', {
    email,
    password: PASSWORD,
    invitation,
  });
  return token;
}

/** An organization, as its owner. */
export class Org extends Api {
  constructor(
    token: string,
    readonly id: string,
  ) {
    super(token, `/api/v1/orgs/${id}`);
  }

  static async create(name = 'Acme', owner = uniqueEmail('ada')) {
    const token = await signUp(owner);
    return new Org(token, (await new Api(token).call('POST', '/orgs', { name })).id);
  }

  /** The console's address of one of its pages. */
  page(path = '') {
    return `/#/orgs/${this.id}/${path}`;
  }

  /** Gives the new user's login token. */
  async join(role: string, email = uniqueEmail(role)) {
    return signUp(email, (await this.call<{ token: string }>('POST', '/invitations', { email, role })).token);
  }

  async agent(name: string, runtime: object, rest?: object) {
    const { slug } = await this.call<{ slug: string }>('POST', '/agents', { name, runtime, ...rest });
    await this.call('PATCH', `/agents/${slug}/a2a`, { enabled: true });
    return slug;
  }

  key(name: string, agents: string[], rest?: object) {
    return this.call<{ id: string; key: string }>('POST', '/keys', { name, agents, ...rest });
  }
}

export interface Task {
  id: string;
  status: { state: string };
  artifacts?: { parts: { text?: string }[] }[];
}

export const answerOf = (task: Task) => task.artifacts?.[0]?.parts.map(({ text }) => text).join('');

export async function callAgent(slug: string, key: string, text: string, configuration?: object, metadata?: object) {
  const message = { messageId: randomUUID(), role: 'ROLE_USER', parts: [{ text }], metadata };
  const request = { jsonrpc: '2.0', id: 1, method: 'SendMessage', params: { message, configuration } };
  return (await new Api(key).call<{ result: { task: Task } }>('POST', `/a2a/agents/${slug}`, request)).result.task;
}

/** Another login, for a test whose browser ends the one that it is given. */
export async function logIn(email: string) {
  return (await new Api().call<{ token: string }>('POST', '/auth/login', { email, password: PASSWORD })).token;
}
