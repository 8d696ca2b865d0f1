import { NativeSelect, Stack } from '@mantine/core';
import { range } from 'es-toolkit';
import { useState } from 'react';
import { api } from '../../../api/client';
import { useOne } from '../../../api/queries';
import { useAgents, useConnectors, useKnowledgeBases, useProviders } from '../../../api/resources';
import { json } from '../../../lib/json';
import { CodeBlock } from '../../../ui/code';
import { Loaded, Notice } from '../../../ui/feedback';
import { ChangeTable } from '../../audit/ChangeTable';
import { differences } from '../../audit/entries';
import type { Names } from '../../audit/fields';

/** Dialogs open outside the agent's page, so they are told which agent they are about. */
export interface RevisionProps {
  path: { org: string; slug: string };
  number: number;
  latest: number;
}

/** Undefined until all have come, since an id with no name is shown as deleted. */
function useNames() {
  const lists = [useProviders(), useConnectors(), useKnowledgeBases(), useAgents()];
  const items = lists.flatMap<{ name: string } & ({ id: string } | { slug: string })>((list) => list.data ?? []);
  const names: Names = Object.fromEntries(items.map((item) => ['slug' in item ? item.slug : item.id, item.name]));
  return {
    data: lists.every((list) => list.data) ? names : undefined,
    error: lists.find((list) => list.error)?.error ?? null,
    refetch: () => Promise.all(lists.map((list) => list.refetch())),
  };
}

function useRevision(path: RevisionProps['path'], number: number, against?: number) {
  const params = { path: { ...path, number: String(number) }, query: { against: against?.toString() } };
  return useOne(['revision', params], () => api.GET('/api/v1/orgs/{org}/agents/{slug}/revisions/{number}', { params }));
}

interface DifferencesProps extends Pick<RevisionProps, 'path'> {
  from: number;
  to: number;
  /** Fields to leave out. */
  except?: string[];
}

export function Differences({ path, from, to, except = [] }: DifferencesProps) {
  const [revision, names] = [useRevision(path, to, from), useNames()];
  return (
    <Loaded query={revision}>
      {({ changes }) => (
        <Loaded query={names}>
          {(names) => {
            const lines = changes
              .filter(({ field }) => !except.includes(field))
              .flatMap((change) => differences(change.field.split('.'), change.from, change.to, names));
            return lines.length > 0 ? <ChangeTable lines={lines} /> : <Notice>There is no difference.</Notice>;
          }}
        </Loaded>
      )}
    </Loaded>
  );
}

function Whole({ path, number }: Omit<RevisionProps, 'latest'>) {
  return (
    <Loaded query={useRevision(path, number)}>
      {({ runtime, guardrails, a2a }) => <CodeBlock label="settings">{json({ runtime, guardrails, a2a })}</CodeBlock>}
    </Loaded>
  );
}

/** One revision beside any other, or by itself. */
export function Comparison({ path, number, latest }: RevisionProps) {
  const [other, setOther] = useState(number - 1);
  const options = range(latest, 0, -1)
    .filter((each) => each !== number)
    .map((each) => ({ value: String(each), label: `Revision ${each}` }));
  const [from, to] = [Math.min(number, other), Math.max(number, other)];
  return (
    <Stack>
      <NativeSelect
        label="Compare with"
        description={other > 0 && `Before is revision ${from}, and after is revision ${to}.`}
        data={[...options, { value: '0', label: 'Nothing: show all of its settings' }]}
        value={other}
        onChange={(event) => setOther(Number(event.target.value))}
      />
      {other > 0 ? <Differences path={path} from={from} to={to} /> : <Whole path={path} number={number} />}
    </Stack>
  );
}
