import { Archive } from 'lucide-react';
import { Link } from 'react-router';
import { DataTable } from '../../ui/DataTable';
import { Page } from '../../ui/layout';
import { Time } from '../../ui/values';
import { deletedOrgAddress, useDeletedOrgs } from './orgs';

export function DeletedOrgsPage() {
  return (
    <Page title="Deleted organizations" description="Their books stay. A balance includes any starter credit.">
      <DataTable
        label="Deleted organizations"
        list={useDeletedOrgs()}
        empty={{ icon: Archive, title: 'No organization has been deleted' }}
        columns={[
          { title: 'Name', cell: ({ id, name }) => <Link to={deletedOrgAddress(id)}>{name}</Link> },
          { title: 'ID', cell: ({ id }) => <code>{id}</code> },
          { title: 'Deleted', cell: ({ deleted_at }) => <Time at={deleted_at} or="Not recorded" /> },
          { title: 'Balance', micros: ({ balance_micros }) => balance_micros },
        ]}
      />
    </Page>
  );
}
