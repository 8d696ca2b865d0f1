import { Box, Button, Group, TextInput } from '@mantine/core';
import { useState, type MouseEvent, type ReactNode } from 'react';

interface Props {
  onDecide: (approved: boolean, reason: string) => void;
  busy?: boolean;
  error?: string;
  /** Takes the controls' place, at the same height, so that nothing below them moves. */
  outcome?: ReactNode;
}

/** Not a form, so that pressing Enter after typing a reason decides nothing. */
export function DecisionControls({ onDecide, busy, error, outcome }: Props) {
  const [reason, setReason] = useState('');
  function decide(event: MouseEvent, approved: boolean) {
    // The second click of a double click may land on another request.
    if (event.detail < 2) onDecide(approved, reason.trim());
  }
  return (
    <Box pos="relative">
      <Group align="flex-start" gap="xs" style={outcome ? { visibility: 'hidden' } : undefined}>
        <TextInput
          flex="1 1 260px"
          aria-label="Reason"
          placeholder="Reason (optional)"
          value={reason}
          error={error}
          onChange={(event) => setReason(event.target.value)}
        />
        <Button variant="default" h={36} c="var(--bad)" disabled={busy} onClick={(event) => decide(event, false)}>
          Reject
        </Button>
        <Button h={36} disabled={busy} onClick={(event) => decide(event, true)}>
          Approve
        </Button>
      </Group>
      {outcome && (
        <Group pos="absolute" inset={0}>
          {outcome}
        </Group>
      )}
    </Box>
  );
}
