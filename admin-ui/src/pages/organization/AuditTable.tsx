import { Anchor, Stack } from '@mantine/core';
import { ScrollText } from 'lucide-react';
import type { List } from '../../api/queries';
import type { Schema } from '../../api/types';
import { spanInWords } from '../../lib/durations';
import { json } from '../../lib/json';
import { humanize } from '../../lib/text';
import { isRecord } from '../../messages/parts';
import { CopyField } from '../../ui/code';
import { DataTable } from '../../ui/DataTable';
import { useDialog } from '../../ui/dialog';
import { Facts, Time } from '../../ui/values';

type Entry = Schema['AuditEntry'];

const titleOf = ({ action }: Entry) => humanize(action).replace('a2a', 'A2A');

/** A name says more than an id, where the entry recorded one. */
function subjectOf({ action, detail, target }: Entry) {
  if (action === 'org.content_retention_set' && isRecord(detail)) {
    const span = detail.content_retention;
    return typeof span === 'string' ? `Erase after ${spanInWords(span)}` : 'Keep for ever';
  }
  const names = isRecord(detail) ? [detail.name, detail.email, detail.tool, detail.reference] : [];
  return names.find((name) => typeof name === 'string') ?? <code>{target}</code>;
}

function Details({ entry }: { entry: Entry }) {
  return (
    <Stack>
      <Facts
        of={{
          By: entry.actor,
          When: <Time at={entry.created_at} seconds />,
          Action: <code>{entry.action}</code>,
          Target: <code>{entry.target}</code>,
        }}
      />
      <CopyField label="Details" value={json(entry.detail)} />
    </Stack>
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
          cell: (entry) => (
            <Anchor
              component="button"
              fw={500}
              ta="left"
              onClick={() => open(titleOf(entry), <Details entry={entry} />)}
            >
              {titleOf(entry)}
            </Anchor>
          ),
        },
        { title: 'Subject', cell: subjectOf },
        { title: 'By', cell: ({ actor }) => actor },
        { title: 'When', cell: ({ created_at }) => <Time at={created_at} /> },
      ]}
    />
  );
}
