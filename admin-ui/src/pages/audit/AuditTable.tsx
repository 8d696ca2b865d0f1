import { Anchor, Text } from '@mantine/core';
import { ScrollText } from 'lucide-react';
import type { List } from '../../api/queries';
import { DataTable } from '../../ui/DataTable';
import { useDialog } from '../../ui/dialog';
import { Muted, Time } from '../../ui/values';
import { Actor } from './Actor';
import { linesOf, subjectOf, titleOf, type Entry } from './entries';
import { EntryDetails } from './EntryDetails';

/** A row shows this much, and its dialog has the rest. */
const MAX_LINES = 3;
const MAX_CHARS = 60;

const shortened = (text: string) => (text.length > MAX_CHARS ? `${text.slice(0, MAX_CHARS)}…` : text);

function Summary({ entry }: { entry: Entry }) {
  const lines = linesOf(entry);
  if (lines.length === 0) return null;
  return (
    <Text component="div" fz={13}>
      {lines.slice(0, MAX_LINES).map(({ label, from, to }, index) => (
        <div key={index}>
          <Muted>{label}:</Muted> {from !== undefined && `${shortened(from)} → `}
          {shortened(to)}
        </div>
      ))}
      {lines.length > MAX_LINES && <Muted>and {lines.length - MAX_LINES} more</Muted>}
    </Text>
  );
}

export function AuditTable({ list }: { list: List<Entry> }) {
  const open = useDialog();
  return (
    <DataTable
      label="Audit log"
      list={list}
      empty={{ icon: ScrollText, title: 'Nothing has been changed yet' }}
      columns={[
        {
          title: 'Change',
          width: 230,
          cell: (entry) => (
            <Anchor
              component="button"
              fw={500}
              ta="left"
              onClick={() => open(titleOf(entry), <EntryDetails entry={entry} />)}
            >
              {titleOf(entry)}
            </Anchor>
          ),
        },
        {
          title: 'Subject',
          cell: (entry) => (
            <div>
              {subjectOf(entry)}
              <Summary entry={entry} />
            </div>
          ),
        },
        { title: 'By', width: 240, cell: (entry) => <Actor entry={entry} /> },
        { title: 'When', width: 1, cell: ({ created_at }) => <Time at={created_at} /> },
      ]}
    />
  );
}
