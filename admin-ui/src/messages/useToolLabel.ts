import { useAgents } from '../api/resources';
import { visible } from '../lib/json';

/** A sub-agent's tool is named by its slug, and people know it by its name. */
export function useToolLabel() {
  const agents = useAgents().data;
  return (tool: string) => {
    const agent = agents?.find(({ slug }) => slug === tool);
    return visible(agent ? `${agent.name} (sub-agent)` : tool);
  };
}
