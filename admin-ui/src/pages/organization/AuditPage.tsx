import { api } from '../../api/client';
import { usePages } from '../../api/queries';
import { useOrg } from '../../shell/org';
import { Page } from '../../ui/layout';
import { AuditTable } from '../audit/AuditTable';

export function AuditPage() {
  const { path } = useOrg();
  const entries = usePages(['audit', path], (query) =>
    api.GET('/api/v1/orgs/{org}/audit', { params: { path, query } }),
  );
  return (
    <Page title="Audit log" description="Every administrative change and approval decision, newest first.">
      <AuditTable list={entries} />
    </Page>
  );
}
