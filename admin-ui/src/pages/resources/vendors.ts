// The presets of the provider form.

import type { Schema } from '../../api/types';

export interface Vendor {
  kind: Schema['ProviderKind'];
  /** Absent where each customer has an address of their own, which looks like `example`. */
  url?: string;
  example?: string;
  hint?: string;
}

const AZURE = "The resource's address, or the target URI that the portal shows for a deployment.";
const SELF_HOSTED = "As Portico's own server reaches it. The operator must allow a private address.";

export const OTHER = 'Other';

export const VENDORS = {
  OpenAI: { kind: 'openai', url: 'https://api.openai.com/v1' },
  'Azure OpenAI': { kind: 'openai', example: 'https://RESOURCE.openai.azure.com', hint: AZURE },
  'Azure Foundry': { kind: 'openai', example: 'https://RESOURCE.services.ai.azure.com', hint: AZURE },
  'Claude on Azure Foundry': { kind: 'anthropic', example: 'https://RESOURCE.services.ai.azure.com', hint: AZURE },
  Anthropic: { kind: 'anthropic', url: 'https://api.anthropic.com' },
  Gemini: { kind: 'openai', url: 'https://generativelanguage.googleapis.com/v1beta/openai' },
  DeepSeek: { kind: 'openai', url: 'https://api.deepseek.com/v1' },
  Mistral: { kind: 'openai', url: 'https://api.mistral.ai/v1' },
  Groq: { kind: 'openai', url: 'https://api.groq.com/openai/v1' },
  xAI: { kind: 'openai', url: 'https://api.x.ai/v1' },
  OpenRouter: { kind: 'openai', url: 'https://openrouter.ai/api/v1' },
  vLLM: { kind: 'openai', url: 'http://localhost:8000/v1', hint: SELF_HOSTED },
  Ollama: { kind: 'openai', url: 'http://localhost:11434/v1', hint: SELF_HOSTED },
  'llama.cpp': { kind: 'openai', url: 'http://localhost:8080/v1', hint: SELF_HOSTED },
  [OTHER]: { kind: 'openai', example: 'https://models.example.com/v1' },
} satisfies Record<string, Vendor>;

export type VendorName = keyof typeof VENDORS;

/** Azure lists its whole catalogue, but answers only to the name of a deployment. */
export function deploymentHint({ base_url, url_sealed }: Schema['Provider']) {
  const { hostname, searchParams } = new URL(base_url);
  if (hostname.endsWith('.azure.com') || searchParams.has('api-version'))
    return "Your deployment's name. Azure lists its catalogue, not your deployments.";
  // A sealed URL does not show its query.
  return url_sealed ? "A model's name, or your deployment's if this provider leads to Azure." : undefined;
}
