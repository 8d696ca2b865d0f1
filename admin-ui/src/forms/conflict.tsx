import { Button, Group } from '@mantine/core';
import { Notice } from '../ui/feedback';
import { Verbatim } from '../ui/values';
import type { Values } from './context';
import type { Side } from './merge';

/** Thrown by a form's `submit` when what is stored is no longer what the form began with. */
export class Conflict extends Error {
  constructor(readonly theirs: Values) {
    super('Someone else changed this while you were editing.');
  }
}

export interface ConflictProps {
  /** Their changes: those to choose about, or else those that the form has taken in. */
  changes: string[];
  /** Given while both have changed the same thing, and the user has yet to say whose change stays. */
  choose?: (winner: Side) => void;
}

export function ConflictNotice({ changes, choose }: ConflictProps) {
  const choices = choose && (
    <Group gap="xs">
      <Button variant="default" onClick={() => choose('theirs')}>
        Take theirs
      </Button>
      <Button variant="default" onClick={() => choose('mine')}>
        Keep mine
      </Button>
    </Group>
  );
  return (
    <Notice tone="bad" action={choices}>
      <strong>Not saved: someone else changed this while you were editing.</strong>
      <ul style={{ margin: '4px 0', paddingLeft: 18 }}>
        {changes.map((change, index) => (
          <li key={index}>
            <Verbatim>{change}</Verbatim>
          </li>
        ))}
      </ul>
      {choose
        ? 'You changed that too. Choose whose change stays. Any others, yours and theirs, are kept.'
        : 'The form now has their changes as well as yours. Check it, and save again.'}
    </Notice>
  );
}
