import { expect } from '@playwright/test';
import { readFile } from 'node:fs/promises';
import { callAgent, Org, platform } from './support/api';
import { button, expectRefused, field, follow, openAs, row, rowAction, test } from './support/fixtures';
import { exported } from './support/money';
import { addClerk } from './support/scenario';

test('an empty balance shows on every page, until the platform admin adds credit', async ({ page }) => {
  const org = await Org.create('Dry Goods');
  const dialog = page.getByRole('dialog');
  async function post(action: string, amount: string) {
    await field(dialog, 'Amount').fill(amount);
    await field(dialog, 'Reference').fill(`${action} of ${amount}`);
    await button(dialog, action).click();
  }

  await openAs(page, platform.token, '/#/platform');
  await field(page, 'Search').fill(org.id);
  await rowAction(page, 'Dry Goods', 'Post a correction');
  await post('Post correction', '-6');
  await expectRefused(field(dialog, 'Amount'), /\$5\.00/);
  await post('Post correction', '-5');
  await expect(row(page, 'Organizations', 'Dry Goods')).toContainText('$0.00');

  await openAs(page, org.token, org.page());
  for (const name of ['Agents', 'API keys', 'Usage']) {
    await follow(page, 'Main', name);
    await expect(page.getByRole('heading', { level: 1 })).toHaveText(name);
    await expect(page.getByRole('alert')).toContainText('Your balance is empty');
  }
  await expect(button(page, 'Add funds')).toBeVisible();
  // A member cannot pay through Checkout, and gets the operator's link.
  await openAs(page, await org.join('member'), org.page());
  await expect(page.getByRole('link', { name: 'Add funds' })).toHaveAttribute(
    'href',
    'https://billing.example.com/top-up',
  );

  await openAs(page, platform.token, '/#/platform');
  await field(page, 'Search').fill(org.id);
  await rowAction(page, 'Dry Goods', 'Add credit');
  await post('Add credit', '1.005');
  await expect(dialog).toBeHidden();
  await rowAction(page, 'Dry Goods', 'Open the ledger');
  await expect(row(page, 'Ledger', 'Add credit of 1.005')).toContainText('$1.005000');
  await expect(page.getByText('Your balance is empty')).toBeHidden();
});

test('usage is exported, agrees with the statement, and trips the low-balance alert', async ({ page, outside }) => {
  const org = await Org.create();
  const slug = await org.agent('Echo', { kind: 'echo' });
  const { key } = await org.key('=SUM(A1)', [slug]);
  await callAgent(slug, key, 'One');
  await callAgent(slug, key, 'Two');
  await org.call('POST', `/agents/${slug}/chat`, { text: 'Three' });

  await openAs(page, org.token, org.page('usage'));
  await expect(row(page, 'Usage by agent', 'Echo')).toContainText('$0.003');
  await page.getByRole('radiogroup', { name: 'Source' }).getByText('A2A').click();
  await expect(row(page, 'Usage by agent', 'Echo')).toContainText('$0.002');
  const csv = await exported(page, 'CSV');
  expect(csv).toContain("'=SUM(A1)");
  expect(csv).not.toContain('chat');
  expect(await exported(page, 'FOCUS')).toContain('BilledCost');
  await field(page, 'From (UTC)').fill('2020-01-01');
  await field(page, 'To (UTC)').fill('2020-12-31');
  await expect(page.getByText('Nothing ran in this period')).toBeVisible();

  await follow(page, 'Main', 'Billing');
  await follow(page, 'Billing', 'Statements');
  await expect(row(page, 'Statement', 'Closing balance')).toContainText('$4.997000');

  await follow(page, 'Billing', 'Alerts');
  await field(page, 'Threshold').fill('10');
  await field(page, 'Webhook URL').fill(`${outside.url}/webhook`);
  await button(page, 'Save').click();
  await expect(page.getByText('Your balance is low')).toBeVisible();
  await expect
    .poll(() => outside.webhooks)
    .toMatchObject([{ data: { balance_micros: 4_997_000, low_balance_micros: 10_000_000 } }]);
});

test("an owner downloads the organization's data", async ({ page }) => {
  const org = await Org.create('Leaving Soon');
  await openAs(page, org.token, org.page('settings'));
  const [download] = await Promise.all([page.waitForEvent('download'), button(page, 'Export data').click()]);
  expect(await readFile(await download.path(), 'utf8')).toContain('Leaving Soon');
});

test("a running task's hold shows beside the balance", async ({ page, outside }) => {
  const org = await Org.create();
  const { slug, key } = await addClerk(org, outside);
  const call = callAgent(slug, key, 'Answer slowly');
  await expect.poll(() => outside.headers['/v1/chat/completions']).toBeDefined();
  await openAs(page, org.token, org.page('billing'));
  await expect(page.getByRole('definition')).toHaveText(['$5.00', '$0.001', '$4.99']);
  outside.model.resume();
  await call;
});
