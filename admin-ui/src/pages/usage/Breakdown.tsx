import type { ReactNode } from 'react';
import { Badge, SourceBadge } from '../../ui/badges';
import { Caller } from '../../ui/Caller';
import { Loaded } from '../../ui/feedback';
import { Section } from '../../ui/layout';
import { Muted } from '../../ui/values';
import { isLabelField, labelName, useUsage, type LabelField, type Row, type Scope } from './rows';
import { UsageTable } from './UsageTable';

interface Grouping {
  noun: string;
  name: (row: Row) => ReactNode;
}

const marked = (name: ReactNode, mark?: string | false) => (
  <>
    {name}
    {mark && (
      <>
        {' '}
        <Badge>{mark}</Badge>
      </>
    )}
  </>
);

const GROUPS = {
  source: { noun: 'source', name: ({ source }) => source && <SourceBadge source={source} /> },
  org: { noun: 'organization', name: (row) => row.org_name },
  agent: { noun: 'agent', name: (row) => marked(row.agent_name, row.agent_deleted && 'Deleted') },
  caller: { noun: 'caller', name: (row) => marked(<Caller of={row} />, row.key_revoked && 'Revoked') },
  model: { noun: 'model', name: (row) => row.model || <Muted>No model</Muted> },
} satisfies Record<string, Grouping>;

export type Group = keyof typeof GROUPS | LabelField;

const groupingOf = (group: Group): Grouping =>
  isLabelField(group)
    ? { noun: `label ${labelName(group)}`, name: (row) => row[group] ?? <Muted>Not labelled</Muted> }
    : GROUPS[group];

export function Breakdown({ scope, group }: { scope: Scope; group: Group }) {
  const grouping = groupingOf(group);
  return (
    <Section title={`By ${grouping.noun}`}>
      <Loaded query={useUsage(scope, group)}>{(rows) => <UsageTable {...grouping} rows={rows} />}</Loaded>
    </Section>
  );
}
