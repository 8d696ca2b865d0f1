import { Stack } from '@mantine/core';
import { Braces } from 'lucide-react';
import { use } from 'react';
import { Link } from 'react-router';
import { json } from '../../lib/json';
import { Disclosure } from '../../messages/Disclosure';
import { OrgContext } from '../../shell/org';
import { CodeBlock } from '../../ui/code';
import { Table } from '../../ui/DataTable';
import { Facts, Time, Verbatim } from '../../ui/values';
import { linesOf, subjectOf, taskOf, type Entry } from './entries';

export function EntryDetails({ entry }: { entry: Entry }) {
  // The platform's log is in no organization.
  const current = use(OrgContext);
  const task = taskOf(entry);
  const lines = linesOf(entry);
  const compares = lines.some(({ from }) => from !== undefined);
  return (
    <Stack>
      <Facts
        of={{
          Subject: subjectOf(entry),
          By: entry.actor,
          When: <Time at={entry.created_at} seconds />,
          Task: task && current?.can.converse ? <Link to={current.to(`activity/tasks/${task}`)}>Open it</Link> : null,
        }}
      />
      {lines.length > 0 && (
        <Table
          label="What changed"
          rows={lines}
          columns={[
            { title: 'Field', width: 140, cell: ({ label }) => label },
            compares && { title: 'Before', width: 190, cell: ({ from = '' }) => <Verbatim>{from}</Verbatim> },
            { title: compares ? 'After' : 'Value', width: 190, cell: ({ to }) => <Verbatim>{to}</Verbatim> },
          ]}
        />
      )}
      <Disclosure icon={Braces} title="As the API gives it">
        <CodeBlock label="entry">{json(entry)}</CodeBlock>
      </Disclosure>
    </Stack>
  );
}
