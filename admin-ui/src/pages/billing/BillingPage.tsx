import { Outlet } from 'react-router';
import { useBalance } from '../../api/resources';
import { funds, money } from '../../lib/money';
import { AddFunds } from '../../shell/BalanceBanner';
import { useOrg } from '../../shell/org';
import { Loaded } from '../../ui/feedback';
import { Page, RouteTabs } from '../../ui/layout';
import { Facts } from '../../ui/values';

export function BillingPage() {
  const { to } = useOrg();
  const balance = useBalance();
  // The banner above then has the same button.
  const warned = balance.data?.empty || balance.data?.low || balance.data?.refused_at;
  const tabs = [
    { to: to('billing'), label: 'Ledger' },
    { to: to('billing/statements'), label: 'Statements' },
    { to: to('billing/alerts'), label: 'Alerts' },
    { to: to('billing/prices'), label: 'Prices' },
  ];
  return (
    <Page
      title="Billing"
      description="Runs are paid from a prepaid balance. A running task holds its worst case until it settles."
      actions={!warned && <AddFunds />}
    >
      <div data-screen-only>
        <Loaded query={balance}>
          {({ balance_micros, held_micros }) => (
            <Facts
              tiles
              of={{
                Balance: funds(balance_micros),
                'On hold': money(held_micros),
                Available: funds(balance_micros - held_micros),
              }}
            />
          )}
        </Loaded>
      </div>
      <RouteTabs label="Billing" tabs={tabs} />
      <Outlet />
    </Page>
  );
}
