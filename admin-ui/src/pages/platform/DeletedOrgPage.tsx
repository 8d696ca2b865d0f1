import { Outlet, useParams } from 'react-router';
import type { Schema } from '../../api/types';
import { preciseMoney } from '../../lib/money';
import { NotFound } from '../../shell/guards';
import { Badge } from '../../ui/badges';
import { DialogButton } from '../../ui/dialog';
import { Loaded } from '../../ui/feedback';
import { Page, RouteTabs } from '../../ui/layout';
import { Facts, Time } from '../../ui/values';
import { useBooks, type Books } from '../billing/books';
import { UsageReport } from '../usage/UsageReport';
import { FundingForm } from './FundingForm';
import { deletedOrgAddress, useDeletedOrgs } from './orgs';

const TABS = { '': 'Ledger', days: 'By day', statements: 'Statements', 'top-ups': 'Top-ups', usage: 'Usage' };

function DeletedOrg({ org }: { org: Schema['DeletedOrg'] }) {
  const refund = org.balance_micros > 0 && (
    <DialogButton label="Record refund" title={`Record a refund to ${org.name}`}>
      <FundingForm org={org.id} kind="refunds" />
    </DialogButton>
  );
  return (
    <Page
      title={org.name}
      badges={<Badge>Deleted</Badge>}
      description={<code>{org.id}</code>}
      back={{ to: '/platform/deleted', label: 'Deleted organizations' }}
      actions={refund}
    >
      <div data-screen-only>
        <Facts
          tiles
          of={{ Balance: preciseMoney(org.balance_micros), Deleted: <Time at={org.deleted_at} or="Not recorded" /> }}
        />
      </div>
      <RouteTabs
        label="Books"
        tabs={Object.entries(TABS).map(([tab, label]) => ({ to: deletedOrgAddress(org.id, tab), label }))}
      />
      <Outlet context={{ org } satisfies Books} />
    </Page>
  );
}

export function DeletedOrgPage() {
  const { org: id } = useParams();
  return (
    <Loaded query={useDeletedOrgs()}>
      {(orgs) => {
        const org = orgs.find((each) => each.id === id);
        return org ? <DeletedOrg key={org.id} org={org} /> : <NotFound />;
      }}
    </Loaded>
  );
}

export const DeletedOrgUsageTab = () => <UsageReport scope={useBooks().path} groups={['source', 'agent', 'model']} />;
