import { useState } from 'react';
import type { Schema } from '../../api/types';

type Approval = Schema['Approval'];

/**
 * The cards to show for requests that are `pending`, oldest first. None moves under the pointer: new ones come last,
 * and one that is settled stays until it is cleared.
 */
export function useShown(pending: Approval[]) {
  const [shown, setShown] = useState<Approval[]>([]);
  const arrived = pending.filter(({ id }) => !shown.some((approval) => approval.id === id));
  if (arrived.length > 0) setShown([...shown, ...arrived]);

  const pendingIds = new Set(pending.map(({ id }) => id));
  return {
    cards: shown.map((approval) => ({ approval, settled: !pendingIds.has(approval.id) })),
    clearSettled: () => setShown(shown.filter(({ id }) => pendingIds.has(id))),
  };
}
