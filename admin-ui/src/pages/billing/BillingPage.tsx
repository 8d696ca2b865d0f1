import { Outlet } from 'react-router';
import { useBalance, useSite } from '../../api/resources';
import { funds } from '../../lib/money';
import { AddFunds } from '../../shell/AddFunds';
import { useOrg } from '../../shell/org';
import { Loaded } from '../../ui/feedback';
import { Page, RouteTabs } from '../../ui/layout';
import { Facts, Money } from '../../ui/values';
import type { Books } from './books';
import { TopUpOutcome } from './TopUpOutcome';

export function BillingPage() {
  const { org, can, to } = useOrg();
  const payments = Boolean(useSite().data?.payments);
  const balance = useBalance();
  // The banner above then has the same button.
  const warned = balance.data?.empty || balance.data?.low || balance.data?.refused_at;
  const tabs = [
    { to: to('billing'), label: 'Ledger' },
    { to: to('billing/days'), label: 'By day' },
    { to: to('billing/statements'), label: 'Statements' },
    payments && { to: to('billing/top-ups'), label: 'Top-ups' },
    { to: to('billing/budgets'), label: 'Budgets' },
    { to: to('billing/alerts'), label: 'Alerts' },
    { to: to('billing/prices'), label: 'Prices' },
  ];
  const books: Books = { org, taskAddress: can.converse ? (task) => to(`activity/tasks/${task}`) : undefined };
  return (
    <Page
      title="Billing"
      description="Runs are paid from a prepaid balance. A running task holds its worst case until it settles."
      actions={!warned && <AddFunds />}
    >
      <TopUpOutcome />
      <div data-screen-only>
        <Loaded query={balance}>
          {({ balance_micros, held_micros }) => (
            <Facts
              tiles
              of={{
                Balance: <Money micros={balance_micros} format={funds} />,
                'On hold': <Money micros={held_micros} />,
                Available: <Money micros={balance_micros - held_micros} format={funds} />,
              }}
            />
          )}
        </Loaded>
      </div>
      <RouteTabs label="Billing" tabs={tabs} />
      <Outlet context={books} />
    </Page>
  );
}
