import type { ReactNode } from 'react';
import type { Source } from '../api/types';
import { humanize } from '../lib/text';
import classes from './ui.module.css';

export type Tone = 'neutral' | 'good' | 'warn' | 'bad' | 'accent';

export function Badge({ tone = 'neutral', children }: { tone?: Tone; children: ReactNode }) {
  return (
    <span className={classes.badge} data-tone={tone}>
      {children}
    </span>
  );
}

const STATUSES: [Tone, string[]][] = [
  ['good', ['active', 'approved', 'completed', 'delivered', 'healthy', 'done', 'final']],
  ['warn', ['pending', 'input-required', 'auth-required', 'inactive', 'failing']],
  ['bad', ['failed', 'rejected', 'expired']],
  ['accent', ['submitted', 'working', 'running']],
];

/** The state of a task, key, approval or delivery. */
export function Status({ of }: { of: string }) {
  return <Badge tone={STATUSES.find(([, names]) => names.includes(of))?.[0]}>{humanize(of)}</Badge>;
}

export const SOURCE_NAMES: Record<Source, string> = { a2a: 'A2A', mcp: 'MCP', openai: 'OpenAI', chat: 'Chat' };

export function SourceBadge({ source, via }: { source: Source; via?: boolean }) {
  return <Badge tone={source === 'chat' ? 'neutral' : 'accent'}>{(via ? 'Via ' : '') + SOURCE_NAMES[source]}</Badge>;
}
