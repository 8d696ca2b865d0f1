export { GuardrailsPage } from './GuardrailsPage';
export { HistoryTab } from './HistoryTab';
export { NotificationsTab } from './NotificationsTab';
export { QueueTab } from './QueueTab';
