import { Badge } from '../../ui/badges';
import type { Entry } from './entries';

/** A token is marked, since its name could be anybody's email. */
export function Actor({ entry: { actor, actor_token_id } }: { entry: Entry }) {
  if (!actor_token_id) return actor;
  return (
    <span>
      {actor.replace(/^token:/, '')} <Badge>Service token</Badge>
    </span>
  );
}
