import { Button } from '@mantine/core';
import type { Schema } from '../api/types';
import { Notice } from './feedback';
import { Verbatim } from './values';

export function TestButton({ label, busy, run }: { label: string; busy: boolean; run: () => void }) {
  return (
    <Button variant="default" flex="none" aria-busy={busy} onClick={busy ? undefined : run}>
      {busy ? 'Testing…' : label}
    </Button>
  );
}

export function TestResult({ of }: { of?: Schema['ConnectionTest'] }) {
  return (
    of && (
      <Notice tone={of.ok ? 'good' : 'bad'}>
        <Verbatim>{of.detail}</Verbatim>
      </Notice>
    )
  );
}
