import { createContext, use } from 'react';
import { api } from '../../api/client';
import { warn } from '../../api/queries';
import type { Agent, Schema } from '../../api/types';
import type { Resource } from '../../forms/EditForm';
import { useOrg } from '../../shell/org';

export const AgentContext = createContext<Agent | null>(null);

/** The agent whose tab is open. The finance role is given only its name and slug. */
export function useAgent() {
  const { org } = useOrg();
  const agent = use(AgentContext);
  if (!agent) throw new Error('This tab must be inside an agent');
  return { agent, path: { org: org.id, slug: agent.slug } };
}

/** How a form reads and changes the agent. */
export const agentResource = (path: { org: string; slug: string }): Resource<Agent, Schema['AgentPatch']> => ({
  read: () => api.GET('/api/v1/orgs/{org}/agents/{slug}', { params: { path } }),
  async write({ body, headers }) {
    const reply = await api.PATCH('/api/v1/orgs/{org}/agents/{slug}', { params: { path }, body, headers });
    // A rule that has lost its tool has its own notice, on the tab where rules are saved.
    if (!body.guardrails) reply.data?.warnings?.forEach((warning) => warn(warning));
    return reply;
  },
});
