export { ActivityTab, AgentPage, FirstTab } from './AgentPage';
export { AgentsPage } from './AgentsPage';
export { ChatTab } from './chat/ChatTab';
export { GuardrailsTab } from './GuardrailsTab';
export { IntegrateTab } from './integrate/IntegrateTab';
export { RevisionsTab } from './revisions/RevisionsTab';
export { NewAgentPage } from './settings/NewAgentPage';
export { SettingsTab } from './settings/SettingsTab';
export { UsageTab } from './UsageTab';
