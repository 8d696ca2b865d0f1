import { expect } from '@playwright/test';
import { callAgent, Org } from './support/api';
import { button, copied, expectRefused, field, follow, openAs, row, save, submit, test } from './support/fixtures';
import { checkLooks } from './support/looks';
import { addClerk } from './support/scenario';

test('the approval webhook hears of a request, is sent again, and is removed', async ({ page, outside }) => {
  const org = await Org.create();
  const { slug, key } = await addClerk(org, outside);
  await openAs(page, org.token, org.page('guardrails/notifications'));
  await field(page, 'URL').fill('not a URL');
  await button(page, 'Save').click();
  await expectRefused(field(page, 'URL'), /URL/);
  await field(page, 'URL').fill(`${outside.url}/webhook`);
  await field(page, 'Bearer token').fill('hook-token');
  await save(page);
  await button(page, 'Show the signing secret').click();
  expect(await copied(page, 'Signing secret')).toMatch(/^whsec_/);
  await checkLooks(page, 'the approval webhook');

  await callAgent(slug, key, 'Refund order 1042');
  await expect.poll(() => outside.webhooks).toMatchObject([{ type: 'approval.requested', data: { tool: 'refund' } }]);
  expect(outside.headers['/webhook']?.authorization).toBe('Bearer hook-token');
  await follow(page, 'Main', 'Settings');
  await expect(row(page, 'Webhook deliveries', 'HTTP 200')).toContainText('Approval requested');
  await row(page, 'Webhook deliveries', 'HTTP 200').getByRole('button').click();
  await page.getByRole('menuitem', { name: 'Send again' }).click();
  await expect.poll(() => outside.webhooks).toHaveLength(2);

  await follow(page, 'Main', 'Guardrails');
  await field(page, 'Reason').fill('Not ours');
  await button(page, 'Reject').click();
  await expect(page.getByText('Nothing is waiting')).toBeVisible();
  expect(await org.list('/approvals')).toMatchObject([{ status: 'rejected', reason: 'Not ours' }]);
  await follow(page, 'Guardrails', 'Notifications');
  await button(page, 'Remove').click();
  await submit(page, 'Remove');
  await expect(field(page, 'URL')).toBeEmpty();
  expect((await org.send('GET', '/approval-webhook')).status).toBe(404);
});

test('the low-balance alert is changed and cleared', async ({ page, outside }) => {
  const org = await Org.create();
  await org.call('PATCH', '/billing', { low_balance_micros: 10_000_000, webhook_url: `${outside.url}/webhook` });
  await openAs(page, org.token, org.page('billing/alerts'));
  await expect(page.getByText('Your balance is low')).toBeVisible();
  await expect(button(page, 'Add funds')).toHaveCount(1);
  await field(page, 'Threshold').fill('-1');
  await button(page, 'Save').click();
  await expectRefused(field(page, 'Threshold'), /from \$0\.00/);
  await field(page, 'Threshold').fill('2.50');
  await save(page);
  await expect(page.getByText('Your balance is low')).toBeHidden();
  expect(await org.call('GET', '/billing')).toMatchObject({
    low_balance_micros: 2_500_000,
    webhook_url: `${outside.url}/webhook`,
  });

  await field(page, 'Threshold').fill('');
  await field(page, 'Webhook URL').fill('');
  await save(page);
  await expect(button(page, 'Show the signing secret')).toBeHidden();
  expect(await org.call('GET', '/billing')).toMatchObject({ low_balance_micros: null, webhook_url: null });
});
