import { Link } from 'react-router';
import { useAgents } from '../api/resources';
import { useOrg } from '../shell/org';

/** A deleted agent is not listed, and has no page. It goes by `name`. */
export function AgentLink({ slug, name, tab = '' }: { slug: string; name: string; tab?: string }) {
  const { to } = useOrg();
  const agent = useAgents().data?.find((one) => one.slug === slug);
  return agent ? <Link to={to(`agents/${slug}/${tab}`)}>{agent.name}</Link> : name;
}
