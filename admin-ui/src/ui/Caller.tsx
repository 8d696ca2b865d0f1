import { useKeyName } from '../api/keys';
import type { Schema } from '../api/types';
import { Muted } from './values';

export const CALLER_KINDS: Record<Schema['CallerKind'], string> = {
  key: 'API key',
  member: 'Member',
  jwt: 'Token',
  oauth: 'OAuth',
};

/** A key's id as a caller is its own. */
const KeyName = ({ id, name }: { id: string; name: string }) => useKeyName()(id, name);

export function Caller({ of }: { of: Partial<Schema['CallerDetails']> & { caller?: string } }) {
  const name = of.caller_name ?? 'Unknown';
  return (
    <span title={of.issuer ?? undefined}>
      {of.caller_kind === 'key' && of.caller ? <KeyName id={of.caller} name={name} /> : name}{' '}
      {of.caller_kind && <Muted>·&nbsp;{CALLER_KINDS[of.caller_kind].replace(' ', '\u00a0')}</Muted>}
    </span>
  );
}
