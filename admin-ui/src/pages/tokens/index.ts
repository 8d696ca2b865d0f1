export { OrgTokensPage } from './OrgTokensPage';
export { PlatformTokensPage } from './PlatformTokensPage';
