import { Text } from '@mantine/core';
import type { Schema } from '../../api/types';
import { Time } from '../../ui/values';

export const isWorking = ({ expires_at }: Schema['OldSecret']) => Date.parse(expires_at) > Date.now();

/** Says whether a key's holder has moved to its new secret. */
export function OldSecret({ secret }: { secret: Schema['OldSecret'] }) {
  return (
    <Text c="dimmed" fz={13} maw={200}>
      Old secret …{secret.hint} {isWorking(secret) ? 'works until' : 'ended'} <Time at={secret.expires_at} />.{' '}
      {secret.last_used_at ? (
        <>
          Last used <Time at={secret.last_used_at} />.
        </>
      ) : (
        'Not used since the rotation.'
      )}
    </Text>
  );
}
