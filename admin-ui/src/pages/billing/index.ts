export { AlertsTab } from './AlertsTab';
export { BillingPage } from './BillingPage';
export { BudgetsTab } from './BudgetsTab';
export { DaysTab } from './DaysTab';
export { LedgerTab } from './LedgerTab';
export { PricesTab } from './PricesTab';
export { StatementTab } from './StatementTab';
export { TopUpsTab } from './TopUps';
