import { Group, Stack, Text } from '@mantine/core';
import type { Schema } from '../../api/types';
import { json } from '../../lib/json';
import { capitalize, humanize } from '../../lib/text';
import { Badge } from '../../ui/badges';
import { Notice } from '../../ui/feedback';
import { ChangeTable } from '../audit/ChangeTable';

const TONES = { create: 'good', update: 'accent', delete: 'bad' } as const;

const shown = (value: unknown) => (typeof value === 'string' ? value : json(value));

function Item({ change: { action, kind, ref, fields } }: { change: Schema['ItemChange'] }) {
  const name = `${humanize(kind)} ${ref}`;
  const lines = fields.map(({ field, from, to }) => ({
    label: field,
    from: action === 'create' ? undefined : shown(from),
    to: shown(to),
  }));
  return (
    <Stack gap="xs" role="group" aria-label={name}>
      <Group gap="xs">
        <Badge tone={TONES[action]}>{capitalize(action)}</Badge>
        <Text fw={550} style={{ overflowWrap: 'anywhere' }}>
          {humanize(kind)} <code>{ref}</code>
        </Text>
      </Group>
      {lines.length > 0 && <ChangeTable label={`Fields of ${name}`} lines={lines} />}
    </Stack>
  );
}

/** What a file changed, or would change, in the file's own names. */
export function Changes({ applied: { changes, warnings } }: { applied: Schema['Applied'] }) {
  return (
    <>
      {warnings.map((warning) => (
        <Notice key={warning} tone="warn">
          {warning}
        </Notice>
      ))}
      {changes.length === 0 && <Notice tone="good">The organization already matches this file.</Notice>}
      {changes.map((change) => (
        <Item key={`${change.action} ${change.kind} ${change.ref}`} change={change} />
      ))}
    </>
  );
}
