// A provider's models. Only owners and admins may list or test them.

import { useOrg } from '../shell/org';
import { api, dataOf } from './client';
import { useAll } from './queries';
import type { Schema } from './types';

/** A model, and the settings that it might refuse. */
export type ModelChoice = { provider: string } & Schema['ModelToTest'];

export function useModels(provider: string) {
  const { org, can } = useOrg();
  const path = { org: org.id, provider };
  return useAll(
    ['models', path],
    () => api.GET('/api/v1/orgs/{org}/providers/{provider}/models', { params: { path } }),
    {
      enabled: can.manage && provider !== '',
      staleTime: Infinity,
      // A list from before the key was changed would make a wrong key look right.
      gcTime: 0,
    },
  );
}

export async function testModel(org: string, { provider, ...body }: ModelChoice): Promise<Schema['ConnectionTest']> {
  const { ok, detail } = await dataOf(
    api.POST('/api/v1/orgs/{org}/providers/{provider}/connection-test', { params: { path: { org, provider } }, body }),
  );
  return { ok, detail: `${body.model}: ${detail}` };
}

export const isSameChoice = (one?: ModelChoice, other?: ModelChoice) =>
  (['provider', 'model', 'reasoning_effort', 'temperature'] as const).every(
    (field) => (one?.[field] ?? null) === (other?.[field] ?? null),
  );

/** The names that hold what was typed. A whole name narrows nothing, so that the others can still be picked. */
export function matchingModels(names: string[], typed: string) {
  const wanted = typed.trim().toLowerCase();
  return names.includes(typed) ? names : names.filter((name) => name.toLowerCase().includes(wanted));
}
