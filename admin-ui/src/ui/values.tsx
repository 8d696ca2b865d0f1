import { Text } from '@mantine/core';
import type { ReactNode } from 'react';
import { exactMoney, money } from '../lib/money';
import classes from './ui.module.css';

const LOCAL = { month: 'short', day: 'numeric', hour: 'numeric', minute: '2-digit' } as const;

export function localTime(at: string, seconds?: boolean) {
  const date = new Date(at);
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : 'numeric';
  return date.toLocaleString('en-US', { ...LOCAL, year, second: seconds ? '2-digit' : undefined });
}

/** In the reader's time zone, with the exact UTC time on hover. */
export function Time({ at, seconds, or = 'Never' }: { at?: string | null; seconds?: boolean; or?: string }) {
  if (!at) return <Muted>{or}</Muted>;
  return (
    <time dateTime={at} title={new Date(at).toUTCString()} style={{ whiteSpace: 'nowrap' }}>
      {localTime(at, seconds)}
    </time>
  );
}

/** With all six decimals on hover, since `format` may round. */
export function Money({ micros, format = money }: { micros: number; format?: (micros: number) => string }) {
  return <span title={exactMoney(micros)}>{format(micros)}</span>;
}

/** A figure, with a remark under it if there is one. */
export function Noted({ children, note }: { children: ReactNode; note?: ReactNode }) {
  if (!note) return children;
  return (
    <div>
      {children}
      <Text c="dimmed" fz={12} fw={400} lts={0}>
        {note}
      </Text>
    </div>
  );
}

export function Muted({ children }: { children: ReactNode }) {
  return (
    <Text span inherit c="dimmed">
      {children}
    </Text>
  );
}

/** A name, with a quieter line under it. */
export function Named({ children, detail }: { children: ReactNode; detail?: ReactNode }) {
  return (
    <div>
      <div style={{ fontWeight: 550 }}>{children}</div>
      {detail && (
        <Text c="dimmed" fz={13} lineClamp={2}>
          {detail}
        </Text>
      )}
    </div>
  );
}

/** Words that are never read as markup. */
export function Verbatim({ children }: { children: string }) {
  return <div style={{ whiteSpace: 'pre-wrap', overflowWrap: 'anywhere' }}>{children}</div>;
}

/** Labelled values, leaving out those that are absent. `tiles` is for headline figures. */
export function Facts({ of, tiles }: { of: Record<string, ReactNode>; tiles?: boolean }) {
  return (
    <dl className={tiles ? classes.stats : classes.facts}>
      {Object.entries(of).map(
        ([label, value]) =>
          value != null && (
            <div key={label} className={tiles ? classes.card : undefined}>
              <dt>{label}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}
