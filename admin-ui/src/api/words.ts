// The API names fields, and people read labels.

/** The API's names that its messages mention, as the console labels them. */
const LABELS: Record<string, string> = {
  acp_commands: 'coding agents',
  actor_claim: '“Actor claim”',
  agent_backends: 'backends',
  allow_jwt: '“Accept tokens”',
  api_key: '“API key”',
  audience_claim: '“Audience claim”',
  auto_link_by_email: '“Provision members by email”',
  card_url: '“Card address”',
  client_credentials: 'client credentials',
  client_id: '“Client ID”',
  client_secret: '“Client secret”',
  default_audience: '“Default audience”',
  headers: 'the headers',
  identity: '“Identity”',
  invitation: 'invitation',
  jwks_url: 'JWKS URL',
  max_task_cost_micros: '“Cost of a task”',
  monthly_provider_budget_micros: '“Monthly model budget”',
  protocol_version: '“A2A version”',
  require_actor_claim: '“Require an actor”',
  require_linked_user: '“Require provisioning”',
  required_scope: '“Required scope”',
  support_access_until: '“Support access” in Settings',
  token_url: '“Token URL”',
};

/** Other names in backticks stay, since they may be a token's claims or a user's own text. */
export const withLabels = (message: string) =>
  message.replace(/`(\w+)`/g, (quoted, name: string) => (Object.hasOwn(LABELS, name) ? LABELS[name]! : quoted));

/** For a field with no input on screen: `runtime.fallbacks[1].model` is "model". */
export const fieldInWords = (field: string) =>
  field
    .replace(/\[.*?]/g, '')
    .replace(/^.*\./, '')
    .replace(/_micros.*/, '')
    .replaceAll('_', ' ');
