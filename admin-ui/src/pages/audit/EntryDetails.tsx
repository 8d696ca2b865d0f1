import { Stack } from '@mantine/core';
import { Braces } from 'lucide-react';
import { use } from 'react';
import { Link } from 'react-router';
import { json } from '../../lib/json';
import { Disclosure } from '../../messages/Disclosure';
import { OrgContext } from '../../shell/org';
import { CodeBlock } from '../../ui/code';
import { Facts, Time } from '../../ui/values';
import { Actor } from './Actor';
import { ChangeTable } from './ChangeTable';
import { linesOf, subjectOf, taskOf, type Entry } from './entries';

export function EntryDetails({ entry }: { entry: Entry }) {
  // The platform's log is in no organization.
  const current = use(OrgContext);
  const task = taskOf(entry);
  const lines = linesOf(entry);
  return (
    <Stack>
      <Facts
        of={{
          Subject: subjectOf(entry),
          By: <Actor entry={entry} />,
          When: <Time at={entry.created_at} seconds />,
          Task: task && current?.can.converse ? <Link to={current.to(`activity/tasks/${task}`)}>Open it</Link> : null,
        }}
      />
      {lines.length > 0 && <ChangeTable lines={lines} />}
      <Disclosure icon={Braces} title="As the API gives it">
        <CodeBlock label="entry">{json(entry)}</CodeBlock>
      </Disclosure>
    </Stack>
  );
}
