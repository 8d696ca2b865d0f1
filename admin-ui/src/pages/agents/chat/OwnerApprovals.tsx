import { Button } from '@mantine/core';
import type { Schema } from '../../../api/types';
import { useToolLabel } from '../../../messages/useToolLabel';
import { Notice } from '../../../ui/feedback';
import { ApprovalCard } from '../../approvals/ApprovalCard';
import { toolName } from '../../approvals/toolName';
import { useShown } from '../../approvals/useShown';

interface Props {
  /** The requests of the task's pause, oldest first. */
  approvals: Schema['Approval'][];
  /** Absent while something else in the chat must come first. */
  carryOn?: () => void;
}

/** A task that waits for an owner or admin, who may be the person chatting. */
export function OwnerApprovals({ approvals, carryOn }: Props) {
  const labelOf = useToolLabel();
  const pending = approvals.filter(({ status }) => status === 'pending');
  const { cards } = useShown(pending);
  if (pending.length > 0) {
    return cards.map((card) => (
      <ApprovalCard key={card.approval.id} {...card} brief onDecided={pending.length === 1 ? carryOn : undefined} />
    ));
  }
  const decided = approvals.filter(({ status }) => status === 'approved' || status === 'rejected');
  const action = (
    <Button disabled={!carryOn} onClick={carryOn}>
      Continue
    </Button>
  );
  return (
    <Notice tone="accent" action={action}>
      {decided.map((approval) => (
        <div key={approval.id}>
          {approval.decided_by} {approval.status} {labelOf(toolName(approval))}
          {approval.reason ? `: ${approval.reason}` : '.'}
        </div>
      ))}
      {decided.length === 0 && <div>No request is waiting any more.</div>}
      {!carryOn && <div>You can continue once the exchange below has finished.</div>}
    </Notice>
  );
}
