import { Button, VisuallyHidden } from '@mantine/core';
import { ShieldCheck } from 'lucide-react';
import { usePendingApprovals } from '../../api/resources';
import { plural } from '../../lib/text';
import { Empty, Loaded } from '../../ui/feedback';
import { ApprovalCard } from './ApprovalCard';
import { useShown } from './useShown';

export function QueueTab() {
  const query = usePendingApprovals({ live: true });
  const pending = query.data ?? [];
  const { cards, clearSettled } = useShown(pending.toReversed());
  const settled = cards.filter((card) => card.settled).length;
  return (
    <>
      {cards.map((card) => (
        <ApprovalCard key={card.approval.id} {...card} />
      ))}
      {settled > 0 && (
        <Button variant="default" mr="auto" onClick={clearSettled}>
          Clear {plural(settled, 'settled request')}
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
