import { api, type Call } from '../../api/client';
import { useAll, type LoadPage } from '../../api/queries';
import type { paths } from '../../api/schema';
import type { Page, Schema, Source } from '../../api/types';
import type { CsvFile } from '../../ui/ExportMenu';

type Filter = NonNullable<paths['/api/platform/usage']['get']['parameters']['query']>;

/** A label's name as a group, as a filter and as a row's field. */
export type LabelField = `label:${string}`;

export const labelField = (name: string): LabelField => `label:${name}`;
export const isLabelField = (field: string): field is LabelField => field.startsWith('label:');
export const labelName = (field: LabelField) => field.slice('label:'.length);

/** What a report covers. Without `org`, that is every organization. */
export type Scope = Pick<Filter, 'org' | 'agent' | 'source' | 'from' | 'to' | 'user'> &
  Record<LabelField, string | undefined>;

/** The schema cannot name a group's fields, since they depend on `group_by`. */
export type Row = Schema['UsageRow'] &
  Partial<Schema['CallerDetails']> & {
    source?: Source;
    day?: string;
    caller?: string;
    agent?: string;
    agent_name?: string;
    agent_deleted?: boolean;
    key_revoked?: boolean;
    model?: string | null;
    org?: string;
    org_name?: string;
  } & Record<LabelField, string | null | undefined>;

function request<As extends 'json' | 'blob'>({ org, ...query }: Filter, parseAs: As) {
  return org
    ? api.GET('/api/v1/orgs/{org}/usage', { params: { path: { org }, query }, parseAs })
    : api.GET('/api/platform/usage', { params: { query }, parseAs });
}

/** Without `format`, the reply is JSON. */
export const usagePages =
  (scope: Scope, group_by: string): LoadPage<Row> =>
  (page) =>
    request({ ...scope, group_by, ...page }, 'json') as Call<Page<Row>>;

export const useUsage = (scope: Scope, groups: string) => useAll(['usage', scope, groups], usagePages(scope, groups));

/** `group` is one more for the CSV. FOCUS has its own groups. */
export function usageFiles(scope: Scope, group?: string): CsvFile[] {
  const group_by = ['day', !scope.org && 'org', 'source,agent,caller,model', group].filter(Boolean).join();
  const file = (format: 'csv' | 'focus', name: string) => ({
    name: [name, scope.agent, scope.source, scope.from, scope.to],
    load: () => request({ ...scope, group_by, format }, 'blob'),
  });
  return [
    { label: 'CSV', detail: 'Usage, for a spreadsheet', ...file('csv', 'usage') },
    { label: 'FOCUS', detail: 'Usage, for FinOps tools', ...file('focus', 'focus') },
  ];
}

type Total =
  | 'runs'
  | `${'estimated' | 'unpriced' | 'self_reported'}_runs`
  | 'tool_calls'
  | `${'cost' | 'provider_cost'}_micros`
  | `${'input' | 'output' | 'cached_input' | 'reasoning'}_tokens`;

export const sum = (rows: Row[], total: Total) => rows.reduce((all, row) => all + row[total], 0);

export const modelCosts = (rows: Row[]) => ({
  provider_cost_micros: sum(rows, 'provider_cost_micros'),
  unpriced_runs: sum(rows, 'unpriced_runs'),
});
