import { useState, type ReactNode } from 'react';
import { capitalize, count } from '../../lib/text';
import { SourceBadge } from '../../ui/badges';
import { Caller } from '../../ui/Caller';
import { ShowMore, Table } from '../../ui/DataTable';
import { Loaded } from '../../ui/feedback';
import { Section } from '../../ui/layout';
import { Muted } from '../../ui/values';
import { useUsage, type Row, type Scope } from './rows';

const PAGE = 10;

const GROUPS = {
  source: { noun: 'source', name: ({ source }) => source && <SourceBadge source={source} /> },
  org: { noun: 'organization', name: (row) => row.org_name },
  agent: { noun: 'agent', name: (row) => row.agent_name },
  caller: { noun: 'caller', name: (row) => <Caller of={row} /> },
  model: { noun: 'model', name: (row) => row.model || <Muted>No model</Muted> },
} satisfies Record<string, { noun: string; name: (row: Row) => ReactNode }>;

export type Group = keyof typeof GROUPS;

/** The totals of one grouping, dearest first. */
export function Breakdown({ scope, group }: { scope: Scope; group: Group }) {
  const { noun, name } = GROUPS[group];
  const [shown, setShown] = useState(PAGE);
  const usage = useUsage(scope, group);
  const more = { load: () => setShown(shown * 4), loading: false };
  return (
    <Section title={`By ${noun}`}>
      <Loaded query={usage}>
        {(rows) => (
          <>
            <Table
              label={`Usage by ${noun}`}
              rows={rows.toSorted((a, b) => b.cost_micros - a.cost_micros).slice(0, shown)}
              columns={[
                { title: capitalize(noun), cell: name },
                { title: 'Runs', numeric: true, width: 110, cell: (row) => count(row.runs) },
                { title: 'Input tokens', numeric: true, width: 140, cell: (row) => count(row.input_tokens) },
                { title: 'Output tokens', numeric: true, width: 140, cell: (row) => count(row.output_tokens) },
                { title: 'Tool calls', numeric: true, width: 110, cell: (row) => count(row.tool_calls) },
                { title: 'Cost', width: 120, rounded: true, micros: (row) => row.cost_micros },
              ]}
            />
            <ShowMore more={rows.length > shown ? more : undefined} />
          </>
        )}
      </Loaded>
    </Section>
  );
}
