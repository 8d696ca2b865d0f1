import { api } from '../../../api/client';
import { useOne } from '../../../api/queries';
import type { Schema } from '../../../api/types';
import { useAgent } from '../current';

/** A reply has every field, though a change may leave any out. */
export type Settings = Required<Schema['A2aSettings']>;

type Reply = Promise<{ data?: Settings; response: Response }>;

/** How a form reads and changes the settings. */
export function useSettingsResource() {
  const params = { path: useAgent().path };
  return {
    read: () => api.GET('/api/v1/orgs/{org}/agents/{slug}/a2a', { params }) as Reply,
    write: ({ body, headers }: { body: Schema['Exposure']; headers?: Record<string, string> }) =>
      api.PATCH('/api/v1/orgs/{org}/agents/{slug}/a2a', { params, body, headers }) as Reply,
  };
}

export const useSettings = () => useOne(['a2a', useAgent().path], useSettingsResource().read);
