export { CallbackPage } from './CallbackPage';
export { FindOrgPage } from './FindOrgPage';
export { SettingsPage } from './SettingsPage';
export { StartPage } from './StartPage';
