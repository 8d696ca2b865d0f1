import type { Schema } from '../api/types';
import { Muted } from './values';

export const CALLER_KINDS: Record<Schema['CallerKind'], string> = { key: 'API key', member: 'Member', jwt: 'Token' };

export function Caller({ of }: { of: Partial<Schema['CallerDetails']> }) {
  return (
    <span title={of.issuer ?? undefined}>
      {of.caller_name ?? 'Unknown'}{' '}
      {of.caller_kind && <Muted>·&nbsp;{CALLER_KINDS[of.caller_kind].replace(' ', '\u00a0')}</Muted>}
    </span>
  );
}
