import { Button, VisuallyHidden } from '@mantine/core';
import { ShieldCheck } from 'lucide-react';
import { useState } from 'react';
import { usePendingApprovals } from '../../api/resources';
import type { Schema } from '../../api/types';
import { plural } from '../../lib/text';
import { Empty, Loaded } from '../../ui/feedback';
import { ApprovalCard } from './ApprovalCard';

/** No card moves under the pointer: new ones come last, and one that is settled stays until it is cleared. */
export function QueueTab() {
  const query = usePendingApprovals({ live: true });
  const [shown, setShown] = useState<Schema['Approval'][]>([]);
  const pending = query.data ?? [];
  const arrived = pending.filter(({ id }) => !shown.some((approval) => approval.id === id));
  if (arrived.length > 0) setShown([...shown, ...arrived.toReversed()]);

  const pendingIds = new Set(pending.map(({ id }) => id));
  const waiting = shown.filter(({ id }) => pendingIds.has(id));
  return (
    <>
      {shown.map((approval) => (
        <ApprovalCard key={approval.id} approval={approval} settled={!pendingIds.has(approval.id)} />
      ))}
      {waiting.length < shown.length && (
        <Button variant="default" mr="auto" onClick={() => setShown(waiting)}>
          Clear {plural(shown.length - waiting.length, 'settled request')}
        </Button>
      )}
      {/* Under the cards, where a failed refresh does not push them down. */}
      <Loaded query={query}>
        {() => (
          <>
            <VisuallyHidden role="status">{plural(pending.length, 'request')} waiting</VisuallyHidden>
            {pending.length === 0 && (
              <Empty
                icon={ShieldCheck}
                title="Nothing is waiting"
                text="Requests appear here as they arrive. Choose which tools need approval on an agent's Guardrails tab."
              />
            )}
          </>
        )}
      </Loaded>
    </>
  );
}
