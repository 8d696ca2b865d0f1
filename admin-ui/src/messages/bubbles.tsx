import { Stack, Text, VisuallyHidden } from '@mantine/core';
import { Bot } from 'lucide-react';
import type { ReactNode } from 'react';
import classes from './messages.module.css';

export function Said({ by, children }: { by: string; children: ReactNode }) {
  return (
    <div className={classes.said}>
      <VisuallyHidden>{by}:</VisuallyHidden>
      {children}
    </div>
  );
}

export const ErasedTurn = () => (
  <Text c="dimmed" fs="italic">
    What was said in this turn has been erased.
  </Text>
);

export function Answer({ children }: { children: ReactNode }) {
  return (
    <div className={classes.answer}>
      <span className={classes.avatar}>
        <Bot />
        <VisuallyHidden>Agent:</VisuallyHidden>
      </span>
      <Stack gap="xs" flex={1} miw={0} maw={720} pt={3}>
        {children}
      </Stack>
    </div>
  );
}
