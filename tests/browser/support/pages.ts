import { expect, type Page } from '@playwright/test';
import type { busyOrg } from './scenario';

/** An address, and some text that shows only once its data has come. */
export type Visit = [address: string, proof: string];

export function orgPages({
  org,
  slug,
  remote,
  base,
  task,
  conversation,
}: Awaited<ReturnType<typeof busyOrg>>): Visit[] {
  const pages: Visit[] = [
    ['agents', 'Alert triage'],
    ['', '95th percentile'],
    [`agents/${slug}/integrate`, 'Old integration'],
    [`agents/${slug}/chat?conversation=${conversation}`, 'Ribbon'],
    [`agents/${slug}/activity`, 'Is tea in stock?'],
    [`agents/${slug}/usage`, 'By caller'],
    [`agents/${slug}/guardrails`, 'Rule 1'],
    [`agents/${slug}/revisions`, 'Its first settings'],
    [`agents/${slug}/settings`, 'Output schema'],
    [`agents/${remote}/settings`, 'Failures in a row'],
    ['activity', 'Is tea in stock?'],
    [`activity/tasks/${task}`, 'HTTP 200'],
    [`activity/conversations/${conversation}`, 'Which size?'],
    ['guardrails', 'Via A2A'],
    ['guardrails/history', 'Decided by'],
    ['providers', 'Stored'],
    ['connectors', 'List tools'],
    ['knowledge', 'Passages'],
    [`knowledge/${base}`, 'refunds.md'],
    ['configuration', 'portico apply'],
    ['keys', 'Old integration'],
    ['oauth', 'Authorization URL'],
    ['issuers', 'Caller only'],
    ['usage', 'By agent'],
    ['billing', 'Charge'],
    ['billing/statements', 'Closing balance'],
    ['billing/alerts', 'Webhook URL'],
    ['billing/prices', 'Each tool call'],
    ['members', 'grace@example.com'],
    ['audit', 'Key created'],
    ['settings', 'Default agent'],
  ];
  return pages.map(([path, proof]) => [org.page(path), proof]);
}

export const platformPages: Visit[] = [
  ['/#/platform/usage', 'By organization'],
  ['/#/platform', 'Balance'],
  ['/#/platform/prices', 'Each tool call'],
  ['/#/platform/channel', 'Trusted issuers'],
  ['/#/platform/users', 'Everyone who has an account'],
  ['/#/platform/tokens', 'what a platform admin can'],
  ['/#/platform/invitations', 'Sign-up is open'],
  ['/#/platform/audit', 'Subject'],
];

/** Goes to a page, and waits until nothing on it is loading. */
export async function visit(page: Page, [address, proof]: Visit) {
  const main = page.getByRole('main');
  // A proof that the page before had too would prove nothing.
  await expect(main).not.toContainText(proof);
  await page.goto(address);
  await expect(main).toContainText(proof);
  await expect(page.locator('[aria-busy="true"]')).toHaveCount(0);
}
