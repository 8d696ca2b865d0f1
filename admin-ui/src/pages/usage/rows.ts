import { api, dataOf, type Call } from '../../api/client';
import { useAll } from '../../api/queries';
import type { paths } from '../../api/schema';
import type { Page, Schema, Source } from '../../api/types';

type Filter = NonNullable<paths['/api/platform/usage']['get']['parameters']['query']>;

/** What a report covers. Without `org`, that is every organization. */
export type Scope = Pick<Filter, 'org' | 'agent' | 'source' | 'from' | 'to'>;

/** The schema cannot name a group's fields, since they depend on `group_by`. */
export type Row = Schema['UsageRow'] &
  Partial<Schema['CallerDetails']> & {
    source?: Source;
    day?: string;
    caller?: string;
    agent?: string;
    agent_name?: string;
    model?: string | null;
    org?: string;
    org_name?: string;
  };

function request<As extends 'json' | 'blob'>({ org, ...query }: Filter, parseAs: As) {
  return org
    ? api.GET('/api/v1/orgs/{org}/usage', { params: { path: { org }, query }, parseAs })
    : api.GET('/api/platform/usage', { params: { query }, parseAs });
}

export function useUsage(scope: Scope, group_by: string) {
  const filter = { ...scope, group_by };
  // Without `format`, the reply is JSON.
  return useAll(['usage', filter], (page) => request({ ...filter, ...page }, 'json') as Call<Page<Row>>);
}

export function exportOf(scope: Scope, format: 'csv' | 'focus') {
  const group_by = `day,${scope.org ? '' : 'org,'}source,agent,caller,model`;
  return dataOf(request({ ...scope, group_by, format }, 'blob'));
}

type Total = 'runs' | 'estimated_runs' | 'input_tokens' | 'output_tokens' | 'tool_calls' | 'cost_micros';

export const sum = (rows: Row[], total: Total) => rows.reduce((all, row) => all + row[total], 0);
