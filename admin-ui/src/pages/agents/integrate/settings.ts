import { api } from '../../../api/client';
import { useOne } from '../../../api/queries';
import type { Schema } from '../../../api/types';
import { useAgent } from '../current';

/** A reply has every field, though a change may leave any out. */
export type Settings = Required<Schema['A2aSettings']>;

/** The switches that open a way to call the agent, with their labels. */
export const DOORS = { enabled: 'Expose over A2A', mcp: 'Expose over MCP', openai: "Expose over OpenAI's API" };

/** The server's public URL, which may not be the one that the console was opened at. */
export const publicUrl = ({ endpoint_url }: Settings) => endpoint_url.replace(/\/api\/v1\/a2a\/agents\/[^/]+$/, '');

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
