import { Stack, Text } from '@mantine/core';
import { useState } from 'react';
import { json } from '../../../lib/json';
import { useToolLabel } from '../../../messages/useToolLabel';
import { Status } from '../../../ui/badges';
import { CopyField } from '../../../ui/code';
import { CARD } from '../../../ui/layout';
import { DecisionControls } from '../../approvals/DecisionControls';
import type { Send, ToolRequest } from './requests';

type Decisions = Record<string, { approved: boolean; rejection_reason?: string }>;

/** Tool calls that are the caller's to decide. They are answered together, once each has a decision. */
export function CallerApprovals({ request: { tools }, send }: { request: ToolRequest; send: Send }) {
  const labelOf = useToolLabel();
  const [decisions, setDecisions] = useState<Decisions>({});
  async function decide(id: string, approved: boolean, reason: string) {
    const all = { ...decisions, [id]: { approved, rejection_reason: approved || !reason ? undefined : reason } };
    setDecisions(all);
    if (!tools.every((tool) => all[tool.id])) return;
    const words = tools.map((tool) => `${all[tool.id]?.approved ? 'Approved' : 'Rejected'} ${labelOf(tool.name)}`);
    const accepted = await send(words.join('\n'), {
      type: 'tool_approval_response',
      approvals: Object.entries(all).map(([id, decision]) => ({ id, ...decision })),
    });
    // The last decision is offered again, so that the answer can be sent again.
    if (!accepted) setDecisions(decisions);
  }
  return tools.map(({ id, name, args }) => (
    <Stack key={id} component="article" aria-label={`Request to run ${labelOf(name)}`} className={CARD}>
      <Text fw={600}>
        Allow <code>{labelOf(name)}</code> to run?
      </Text>
      <CopyField label="Arguments" value={json(args ?? {})} />
      <DecisionControls
        outcome={decisions[id] && <Status of={decisions[id].approved ? 'approved' : 'rejected'} />}
        onDecide={(approved, reason) => void decide(id, approved, reason)}
      />
    </Stack>
  ));
}
