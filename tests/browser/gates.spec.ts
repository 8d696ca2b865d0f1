import { expect } from '@playwright/test';
import { callAgent, Org } from './support/api';
import { button, expectRefused, field, follow, openAs, row, rowAction, test } from './support/fixtures';
import { addClerk } from './support/scenario';

const SHOWN =
  /"order": 9007199254740993123,\s+"account": 123456789012345678901234567890,\s+"rate": 0\.1000000000000000000001,\s+"to": "bob\\u202e\\u200b\\udb40\\udc41é"/;

test('an approval shows every digit, and no character is hidden', async ({ page, outside }) => {
  const org = await Org.create();
  const { slug, key } = await addClerk(org, outside);
  await callAgent(slug, key, 'Pay it back exactly');
  await openAs(page, org.token, org.page('guardrails'));
  const shown = page.getByRole('group', { name: 'Arguments' });
  await expect(shown).toContainText(SHOWN);
  await page.getByRole('link', { name: 'See what led to it' }).click();
  await page.locator('summary', { hasText: 'refund' }).first().click();
  await expect(shown.first()).toContainText(/9007199254740993123.*123456789012345678901234567890.*bob\\u202e/s);

  await page.goto(org.page('guardrails/history'));
  await button(page, 'shop/refund').click();
  await expect(shown).toContainText(SHOWN);
});

test("a caller's approval in chat shows every digit", async ({ page, outside }) => {
  const org = await Org.create();
  const { slug } = await addClerk(org, outside, 'caller');
  await openAs(page, org.token, org.page(`agents/${slug}/chat`));
  await field(page, 'Message').fill('Pay it back exactly');
  await page.keyboard.press('Enter');
  await expect(page.getByRole('article')).toContainText(/9007199254740993123.*0\.1000000000000000000001.*bob\\u202e/s);
});

test('a rule that has lost its tool is shown, and is mended from the list of tools', async ({ page, outside }) => {
  const org = await Org.create();
  const { slug } = await addClerk(org, outside);
  outside.shop.rename('refund', 'pay_back');
  await openAs(page, org.token, org.page(`agents/${slug}/chat`));
  await follow(page, 'Agent', 'Guardrails');
  const notice = page.getByText('Rule 1 has lost its tool');
  await expect(notice).toContainText('shop/pay_back');

  const tool = page.getByRole('combobox', { name: 'Tool' });
  await tool.fill('shop/payback');
  await button(page, 'Save rules').click();
  await expectRefused(tool, /The nearest is shop\/pay_back/);
  await tool.fill('pay');
  await page.getByRole('option', { name: 'shop/pay_back' }).click();
  await button(page, 'Save rules').click();
  await expect(notice).toBeHidden();
});

test("a connector's sealed URL is shown as its origin, and an edit keeps it", async ({ page, outside }) => {
  const org = await Org.create();
  await org.call('POST', '/connectors', { name: 'shop', url: `${outside.url}/mcp?key=k7Qw9z` });
  await openAs(page, org.token, org.page('connectors'));
  const connector = row(page, 'Connectors', 'shop');
  await expect(connector).toContainText(`${outside.url} (the rest is hidden)`);
  await rowAction(page, 'shop', 'Edit');
  await expect(page.getByText('The rest of the URL is stored encrypted')).toBeVisible();
  await field(page, 'Name').fill('shop two');
  await button(page, 'Save').click();
  await expect(page.getByText('Connector saved')).toBeVisible();
  await button(connector, 'List tools').click();
  await expect(row(page, 'Tools', 'refund')).toBeVisible();
});
