import { api } from '../../api/client';
import { useAll } from '../../api/queries';

export const useAllOrgs = () =>
  useAll(['platform-orgs'], (query) => api.GET('/api/platform/orgs', { params: { query } }));

export const useDeletedOrgs = () =>
  useAll(['deleted-orgs'], (query) => api.GET('/api/platform/deleted-orgs', { params: { query } }));

export const deletedOrgAddress = (id: string, tab = '') => `/platform/deleted/${id}${tab && '/'}${tab}`;
