import { api, type Call } from '../../api/client';
import { useAll } from '../../api/queries';
import type { Page, Schema, Source } from '../../api/types';
import { useOrg } from '../../shell/org';

export interface StatsScope {
  agent?: string;
  source?: Source;
  from?: string;
  to?: string;
}

/** The schema cannot name a group's fields, since they depend on `group_by`. */
export type StatsRow = Schema['StatsRow'] & Partial<Schema['CallerDetails']> & { day?: string; caller?: string };

export const loadStats = (org: string, query: StatsScope & { group_by?: string; cursor?: string; limit: number }) =>
  api.GET('/api/v1/orgs/{org}/stats', { params: { path: { org }, query } }) as Call<Page<StatsRow>>;

/** Without `group_by`, one row for the whole period. */
export function useStats({ agent, source, from, to }: StatsScope, group_by?: 'day') {
  const { org } = useOrg().path;
  const filter = { agent, source, from, to, group_by };
  return useAll(['stats', org, filter], (page) => loadStats(org, { ...filter, ...page }));
}
