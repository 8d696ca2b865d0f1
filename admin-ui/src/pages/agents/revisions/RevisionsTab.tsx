import { Anchor } from '@mantine/core';
import { uniq } from 'es-toolkit';
import { History } from 'lucide-react';
import { api } from '../../../api/client';
import { usePages } from '../../../api/queries';
import type { Schema } from '../../../api/types';
import { useOrg } from '../../../shell/org';
import { Badge } from '../../../ui/badges';
import { DataTable } from '../../../ui/DataTable';
import { useDialog } from '../../../ui/dialog';
import { Section } from '../../../ui/layout';
import { Muted, Time } from '../../../ui/values';
import { labelOfPath } from '../../audit/entries';
import { useAgent } from '../current';
import { Comparison } from './Comparison';
import { RestoreForm } from './RestoreForm';

function summary({ changed, restored_from }: Schema['RevisionSummary']) {
  const fields = uniq(changed.map((field) => labelOfPath(field.split('.').slice(0, 2)))).join(', ');
  return restored_from ? `Restored revision ${restored_from}: ${fields}` : fields || <Muted>Its first settings</Muted>;
}

export function RevisionsTab() {
  const { can } = useOrg();
  const { path } = useAgent();
  const open = useDialog();
  const revisions = usePages(['revisions', path], (query) =>
    api.GET('/api/v1/orgs/{org}/agents/{slug}/revisions', { params: { path, query } }),
  );
  const latest = revisions.data?.[0]?.number ?? 0;
  const compare = (number: number) =>
    open(`Revision ${number}`, <Comparison path={path} number={number} latest={latest} />);
  const restore = (number: number) =>
    open(`Restore revision ${number}?`, <RestoreForm path={path} number={number} latest={latest} />);
  return (
    <Section title="Revisions" description="Each change to its runtime, guardrails or A2A settings, newest first.">
      <DataTable
        label="Revisions"
        list={revisions}
        empty={{ icon: History, title: 'No revisions yet' }}
        columns={[
          {
            title: 'Revision',
            width: 190,
            cell: ({ number }) => (
              <span>
                <Anchor component="button" fw={500} onClick={() => compare(number)}>
                  Revision {number}
                </Anchor>{' '}
                {number === latest && <Badge tone="good">Current</Badge>}
              </span>
            ),
          },
          { title: 'What changed', cell: summary },
          { title: 'By', cell: ({ actor }) => actor ?? <Muted>Not recorded</Muted> },
          { title: 'When', width: 1, cell: ({ created_at }) => <Time at={created_at} /> },
        ]}
        actions={
          can.manage && {
            name: ({ number }) => `revision ${number}`,
            items: ({ number }) => [
              { label: 'Compare', run: () => compare(number) },
              number !== latest && { label: 'Restore', run: () => restore(number) },
            ],
          }
        }
      />
    </Section>
  );
}
