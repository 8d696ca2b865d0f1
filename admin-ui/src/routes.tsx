import { Box } from '@mantine/core';
import type { ComponentType } from 'react';
import type { RouteObject } from 'react-router';
import { AccountPage } from './pages/account/AccountPage';
import { ForgotPasswordPage } from './pages/account/ForgotPasswordPage';
import { InvitationPage } from './pages/account/InvitationPage';
import { LoginPage } from './pages/account/LoginPage';
import { NewOrgPage } from './pages/account/NewOrgPage';
import { ResetPasswordPage } from './pages/account/ResetPasswordPage';
import { SignupPage } from './pages/account/SignupPage';
import * as activity from './pages/activity';
import * as agents from './pages/agents';
import * as approvals from './pages/approvals';
import * as billing from './pages/billing';
import { ConfigurationPage } from './pages/configuration/ConfigurationPage';
import { HomePage } from './pages/home/HomePage';
import * as oauth from './pages/oauth';
import * as organization from './pages/organization';
import * as platform from './pages/platform';
import * as resources from './pages/resources';
import * as sso from './pages/sso';
import * as tokens from './pages/tokens';
import { UsagePage } from './pages/usage/UsagePage';
import { Crashed, Landing, Needs, NotFound, RequireLogin } from './shell/guards';
import type { Permission } from './shell/org';
import { OrgLayout } from './shell/OrgLayout';
import { PlatformLayout } from './shell/PlatformLayout';
import { createGuardedRouter } from './ui/unsaved';
import { UpstreamCallbackPage } from './upstream/CallbackPage';

/** An empty path is its parent's index. */
const page = (path: string, Component: ComponentType, children?: RouteObject[]): RouteObject =>
  path ? { path, Component, children } : { index: true, Component };

const needs = (permission: Permission, ...children: RouteObject[]) => ({
  element: <Needs permission={permission} />,
  children,
});

const notFound = { path: '*', element: <NotFound /> };

const bookTabs = [
  page('', billing.LedgerTab),
  page('days', billing.DaysTab),
  page('statements', billing.StatementTab),
  page('top-ups', billing.TopUpsTab),
];

const orgPages = [
  page('', HomePage),
  page('agents', agents.AgentsPage),
  needs('manage', page('agents/new', agents.NewAgentPage)),
  page('agents/:slug', agents.AgentPage, [
    page('', agents.FirstTab),
    page('usage', agents.UsageTab),
    needs('converse', page('chat', agents.ChatTab), page('activity', agents.ActivityTab)),
    needs(
      'readSettings',
      page('integrate', agents.IntegrateTab),
      page('guardrails', agents.GuardrailsTab),
      page('revisions', agents.RevisionsTab),
      page('settings', agents.SettingsTab),
    ),
  ]),
  needs(
    'converse',
    page('activity', activity.ActivityPage),
    page('activity/tasks/:task', activity.TaskPage),
    page('activity/conversations/:conversation', activity.ConversationPage),
    page('guardrails', approvals.GuardrailsPage, [
      page('', approvals.QueueTab),
      page('history', approvals.HistoryTab),
      needs('manageTrust', page('notifications', approvals.NotificationsTab)),
    ]),
  ),
  needs(
    'readSettings',
    page('providers', resources.ProvidersPage),
    page('connectors', resources.ConnectorsPage),
    page('knowledge', resources.KnowledgePage),
    page('knowledge/:base', resources.KnowledgeBasePage),
    page('oauth', oauth.ClientsPage),
    page('issuers', organization.IssuersPage),
    page('members', organization.MembersPage),
    page('audit', organization.AuditPage),
    page('configuration', ConfigurationPage),
  ),
  needs('manageTrust', page('tokens', tokens.OrgTokensPage)),
  needs('own', page('sso', sso.SettingsPage)),
  page('keys', organization.KeysPage),
  page('settings', organization.SettingsPage),
  page('usage', UsagePage),
  page('billing', billing.BillingPage, [
    ...bookTabs,
    page('budgets', billing.BudgetsTab),
    page('alerts', billing.AlertsTab),
    page('prices', billing.PricesTab),
  ]),
  notFound,
];

const platformPages = [
  page('', platform.OrgsPage),
  page('usage', platform.UsagePage),
  page('prices', platform.PricesPage),
  page('orgs/:org/prices', platform.OrgPricesPage),
  page('top-ups', platform.TopUpsPage),
  page('deleted', platform.DeletedOrgsPage),
  page('deleted/:org', platform.DeletedOrgPage, [...bookTabs, page('usage', platform.DeletedOrgUsageTab)]),
  page('channel', platform.ChannelPage),
  page('users', platform.UsersPage),
  page('tokens', tokens.PlatformTokensPage),
  page('invitations', platform.InvitationsPage),
  page('audit', platform.AuditPage),
  notFound,
];

export const router = createGuardedRouter([
  {
    errorElement: <Crashed />,
    children: [
      { path: 'login', element: <LoginPage /> },
      { path: 'signup', element: <SignupPage /> },
      { path: 'invitation', element: <InvitationPage /> },
      page('forgot-password', ForgotPasswordPage),
      page('reset-password', ResetPasswordPage),
      page('sso', sso.FindOrgPage),
      page('sso/:org', sso.StartPage),
      page('sso/:org/callback', sso.CallbackPage),
      {
        element: <RequireLogin />,
        children: [
          { index: true, element: <Landing /> },
          { path: 'new-organization', element: <NewOrgPage /> },
          page('account', AccountPage),
          page('consent', oauth.ConsentPage),
          page('upstream-oauth/:resource/callback', UpstreamCallbackPage),
          { path: 'orgs/:org', element: <OrgLayout />, children: orgPages },
          { path: 'platform', element: <PlatformLayout />, children: platformPages },
          {
            path: '*',
            element: (
              <Box component="main" p="xl">
                <NotFound />
              </Box>
            ),
          },
        ],
      },
    ],
  },
]);
