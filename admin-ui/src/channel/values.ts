// A channel as the form holds it, and as the API does.

import type { Schema } from '../api/types';
import { toDollars, toOptionalMicros } from '../lib/money';

export const BLANK_ISSUER = {
  name: '',
  issuer: '',
  jwks_url: '',
  audience: '',
  user_claim: '',
  actor_claim: '',
  audience_claim: '',
  required_scope: '',
  trust_email: false,
};
export const BLANK_SERVICE = {
  name: '',
  actor_sub: '',
  issuer: '',
  rate_limit: 0,
  max_tasks: 0,
  monthly_budget_micros: '',
  onlySome: false,
  agents: [] as string[],
};
const BLANK_SETTINGS = {
  agent: '',
  base_url: '',
  task_ttl: '72h',
  default_audience: '',
  require_actor_claim: false,
  require_linked_user: false,
  auto_link_by_email: false,
};

const without = (absent: unknown, object: object) =>
  Object.fromEntries(Object.entries(object).filter(([, value]) => value !== absent));

const filled = <Blank extends object>(blank: Blank, saved: object): Blank => ({ ...blank, ...without(null, saved) });

const serviceValues = (service: Schema['AllowedAgent']) => ({
  ...filled(BLANK_SERVICE, service),
  monthly_budget_micros: toDollars(service.monthly_budget_micros),
  // No list means every agent, and an empty one means none.
  onlySome: service.agents != null,
});

function serviceOf(values: typeof BLANK_SERVICE, index: number): Schema['AllowedAgent'] {
  const { name, actor_sub, issuer, monthly_budget_micros: budget, onlySome, agents, ...limits } = values;
  return {
    name,
    actor_sub,
    issuer,
    ...without('', limits),
    agents: onlySome ? agents : null,
    monthly_budget_micros: toOptionalMicros(`config.allowed_agents[${index}].monthly_budget_micros`, budget),
  };
}

export function channelValues({ enabled = false, config = {} }: Schema['Channel']) {
  return {
    enabled,
    config: {
      ...filled(BLANK_SETTINGS, config),
      trusted_issuers: (config.trusted_issuers ?? []).map((issuer) => filled(BLANK_ISSUER, issuer)),
      allowed_agents: (config.allowed_agents ?? []).map(serviceValues),
    },
  };
}

export type ChannelValues = ReturnType<typeof channelValues>;

/** An optional field that is empty is left out. A required one is sent, so that the server names it. */
export function channelUpdate({ enabled, config }: ChannelValues): Schema['ChannelUpdate'] {
  return {
    enabled,
    config: {
      ...without('', config),
      trusted_issuers: config.trusted_issuers.map(({ name, issuer, jwks_url, ...rest }) => ({
        name,
        issuer,
        jwks_url,
        ...without('', rest),
      })),
      allowed_agents: config.allowed_agents.map(serviceOf),
    },
  };
}
