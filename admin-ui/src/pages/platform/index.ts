export { AuditPage } from './AuditPage';
export { ChannelPage } from './ChannelPage';
export { InvitationsPage } from './InvitationsPage';
export { OrgsPage } from './OrgsPage';
export { PricesPage } from './PricesPage';
export { UsagePage } from './UsagePage';
export { UsersPage } from './UsersPage';
