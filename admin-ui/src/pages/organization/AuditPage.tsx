import { mapValues } from 'es-toolkit';
import { api } from '../../api/client';
import { useKeyName } from '../../api/keys';
import { usePages } from '../../api/queries';
import { useOrg } from '../../shell/org';
import { Page } from '../../ui/layout';
import { AuditTable } from '../audit/AuditTable';

export function AuditPage() {
  const { path } = useOrg();
  const entries = usePages(['audit', path], (query) =>
    api.GET('/api/v1/orgs/{org}/audit', { params: { path, query } }),
  );
  const keyName = useKeyName();
  const data = entries.data?.map((entry) => ({
    ...entry,
    names: mapValues(entry.names, (name, id) => keyName(String(id), name)),
  }));
  return (
    <Page title="Audit log" description="Every administrative change and approval decision, newest first.">
      <AuditTable list={{ ...entries, data }} />
    </Page>
  );
}
