import { api } from '../../api/client';
import { usePages } from '../../api/queries';
import { Page } from '../../ui/layout';
import { AuditTable } from '../audit/AuditTable';

export function AuditPage() {
  const entries = usePages(['platform-audit'], (query) => api.GET('/api/platform/audit', { params: { query } }));
  return (
    <Page
      title="Audit log"
      description="Changes to the platform itself, and deleted organizations. Any other change to one is in its own log."
    >
      <AuditTable list={entries} />
    </Page>
  );
}
