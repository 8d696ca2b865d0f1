// The queries that several pages share.

import { useQuery } from '@tanstack/react-query';
import { useOrg } from '../shell/org';
import { api } from './client';
import { Refusal } from './errors';
import { everyPage, LIVE_MS, useAll, useOne, type LoadPage } from './queries';

export const useSite = () => useOne(['site'], () => api.GET('/api/v1/site'), { staleTime: Infinity });

export const useMe = () => useOne(['me'], () => api.GET('/api/v1/me'), { staleTime: 60_000 });

export const useOrgs = () => useAll(['orgs'], (query) => api.GET('/api/v1/orgs', { params: { query } }));

export const usePrices = () => useOne(['prices'], () => api.GET('/api/v1/prices'));

/** Agents and keys come without their details for the finance role. Pages must not get one shape for the other. */
function useListForRole<T extends object>(name: string, load: LoadPage<T>, options?: { staleTime: number }) {
  const { path, can } = useOrg();
  async function queryFn() {
    const items = await everyPage(load);
    if (can.readSettings && items.some((item) => !('created_at' in item)))
      throw new Refusal('Your role has changed.', null, 403);
    return items;
  }
  return useQuery({ queryKey: [name, path, can.readSettings], queryFn, ...options });
}

export function useAgents() {
  const { path } = useOrg();
  return useListForRole('agents', (query) => api.GET('/api/v1/orgs/{org}/agents', { params: { path, query } }));
}

export const useAgentOptions = () => (useAgents().data ?? []).map(({ slug, name }) => ({ value: slug, label: name }));

export function useProviders() {
  const { path } = useOrg();
  return useAll(['providers', path], (query) => api.GET('/api/v1/orgs/{org}/providers', { params: { path, query } }));
}

export function useConnectors(options?: { enabled: boolean }) {
  const { path } = useOrg();
  return useAll(
    ['connectors', path],
    (query) => api.GET('/api/v1/orgs/{org}/connectors', { params: { path, query } }),
    options,
  );
}

export function useKnowledgeBases() {
  const { path } = useOrg();
  return useAll(['bases', path], (query) => api.GET('/api/v1/orgs/{org}/knowledge-bases', { params: { path, query } }));
}

export function useKeys(options?: { staleTime: number }) {
  const { path } = useOrg();
  return useListForRole('keys', (query) => api.GET('/api/v1/orgs/{org}/keys', { params: { path, query } }), options);
}

export function useBalance() {
  const { path } = useOrg();
  return useOne(['balance', path], () => api.GET('/api/v1/orgs/{org}/balance', { params: { path } }), {
    refetchInterval: 15_000,
  });
}

/** `live` is for the queue itself. The count in the navigation can lag. */
export function usePendingApprovals({ live }: { live: boolean }) {
  const { path, can } = useOrg();
  return useAll(
    ['pending', path],
    (query) => api.GET('/api/v1/orgs/{org}/approvals', { params: { path, query: { ...query, status: 'pending' } } }),
    { enabled: can.converse, refetchInterval: live ? LIVE_MS : 10_000 },
  );
}

export const optionsOf = (items: { id: string; name: string }[] = []) =>
  items.map(({ id, name }) => ({ value: id, label: name }));

export function useCatalog() {
  const { path } = useOrg();
  return useOne(['catalog', path], () => api.GET('/api/v1/orgs/{org}/catalog', { params: { path } }));
}
