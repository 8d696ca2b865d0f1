export { ClientsPage } from './ClientsPage';
export { ConsentPage } from './ConsentPage';
