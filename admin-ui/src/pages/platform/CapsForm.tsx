import { api } from '../../api/client';
import type { Schema } from '../../api/types';
import { EditForm } from '../../forms/EditForm';
import { CountField } from '../../forms/NumberField';
import { plural } from '../../lib/text';

type Org = Schema['Org'];

export function capsInWords({ max_rate_limit, max_tasks }: Org) {
  const caps = [
    max_rate_limit && `${plural(max_rate_limit, 'request')} a minute`,
    max_tasks && `${plural(max_tasks, 'task')} in flight`,
  ].filter(Boolean);
  return caps.length > 0 && `Capped at ${caps.join(' and ')}`;
}

const valuesOf = (org: Org) => ({ max_rate_limit: org.max_rate_limit ?? '', max_tasks: org.max_tasks ?? '' });

const bodyOf = (values: ReturnType<typeof valuesOf>) => ({
  max_rate_limit: Number(values.max_rate_limit) || null,
  max_tasks: Number(values.max_tasks) || null,
});

export function CapsForm({ org }: { org: Org }) {
  const params = { path: { org: org.id } };
  const hint = 'For one caller on one agent, whatever the organization sets. Leave it empty for no cap.';
  return (
    <EditForm
      stored={org}
      valuesOf={valuesOf}
      bodyOf={bodyOf}
      read={() => api.GET('/api/platform/orgs/{org}', { params })}
      write={({ body, headers }) => api.PATCH('/api/platform/orgs/{org}', { params, body, headers })}
      success="Caps saved"
    >
      <CountField name="max_rate_limit" label="Requests a minute" description={hint} data-autofocus />
      <CountField name="max_tasks" label="Tasks in flight" description={hint} />
    </EditForm>
  );
}
