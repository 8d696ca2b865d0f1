import { expect } from '@playwright/test';
import { Org, PASSWORD, uniqueEmail } from './support/api';
import { button, copied, field, follow, openAs, row, test } from './support/fixtures';
import { orgPages, visit } from './support/pages';
import { busyOrg } from './support/scenario';

/** The controls that only read or filter, and those of a member's own chats and membership. */
const HARMLESS = new RegExp(
  [
    '^(Copy .*|Show more|Export|Download YAML|Print|List tools|Search|Question|Show or hide|Key for the example)$',
    '^(curl|Python|JavaScript|Google ADK|Strands|CrewAI|LiteLLM|Agent Framework)$',
    '^(Period|From \\(UTC\\)|To \\(UTC\\)|All sources|A2A|MCP|OpenAI|Chat|Agent|Caller|State|Reason|Status|Kind|Month)$',
    '^(Group by|End user|Label)$',
    '^Leave organization$',
  ].join('|'),
);

test('a member who is invited can read every page, and change nothing', async ({ page, outside }) => {
  const scenario = await busyOrg(outside);
  const { org, slug, conversation } = scenario;

  await openAs(page, org.token, org.page('members'));
  await button(page, 'Invite').click();
  await field(page, 'Email').fill(uniqueEmail('bo'));
  await button(page, 'Create invitation').click();
  const link = await copied(page, 'Invitation link');
  await button(page, 'Done').click();
  await page.getByRole('button', { name: 'account menu' }).click();
  await page.getByRole('menuitem', { name: 'Log out' }).click();
  await expect(page).toHaveTitle(/Log in/);
  await page.goto(link);
  await expect(page).toHaveTitle(/Create your account/);
  await field(page, 'Password').fill(PASSWORD);
  await button(page, 'Create account').click();
  await expect(page.getByRole('button', { name: 'switch organization' })).toContainText('Member');

  // The chat here is the owner's, so the member cannot read it.
  await visit(page, [org.page(`activity/conversations/${conversation}`), 'There is no such page']);

  // A button in a table's first column opens that row's details.
  for (const each of orgPages(scenario).filter(([address]) => !address.includes(conversation))) {
    await visit(page, each);
    const names = await page
      .locator('main :is(button, input, select, textarea):enabled:visible:not(td:first-child *)')
      .evaluateAll((controls: HTMLInputElement[]) =>
        controls.map((one) => one.ariaLabel ?? (one.labels?.[0] ?? one).textContent),
      );
    expect
      .soft(
        names.filter((name) => !HARMLESS.test(name)),
        each[0],
      )
      .toEqual([]);
  }

  await visit(page, [org.page(`agents/${slug}/integrate`), 'Keys with access']);
  await expect(page.getByText('Only an owner or admin can change them')).toBeVisible();
  await expect(page.getByRole('switch', { name: 'Expose over A2A' })).toBeDisabled();
  await expect(field(page, 'Requests a minute')).toHaveValue('60');
  await visit(page, [org.page('agents/new'), 'Your role does not include this page']);

  // The server refuses too, whatever the page shows.
  const member = new Org(await page.evaluate(() => localStorage.getItem('portico:/:login') ?? ''), org.id);
  expect((await member.send('PATCH', `/agents/${slug}/a2a`, { enabled: false })).status).toBe(403);
});

test('the finance role sees money and names, and no conversations or settings', async ({ page, outside }) => {
  const { org } = await busyOrg(outside);
  await openAs(page, await org.join('finance'), '/');
  const links = page.getByRole('navigation', { name: 'Main' }).getByRole('link');
  await expect(links).toHaveText(['Home', 'Agents', 'API keys', 'Usage', 'Billing', 'Settings']);

  await follow(page, 'Main', 'API keys');
  await expect(row(page, 'API keys', 'Storefront')).toHaveText('Storefront');
  await follow(page, 'Main', 'Agents');
  await page.getByRole('link', { name: 'Support desk' }).click();
  await expect(page.getByRole('navigation', { name: 'Agent' }).getByRole('link')).toHaveText(['Usage']);
  await expect(row(page, 'Usage by caller', 'Storefront')).toBeVisible();
  await visit(page, [org.page('activity'), 'Your role does not include this page']);
});

test('a user with an account logs in, accepts an invitation and switches organizations', async ({ page }) => {
  const email = uniqueEmail('cy');
  await Org.create('First', email);
  const second = await Org.create('Second');
  const { token } = await second.call<{ token: string }>('POST', '/invitations', { email, role: 'admin' });

  await page.goto(`/#/invitation?${new URLSearchParams({ token, email }).toString()}`);
  await page.getByRole('link', { name: 'Log in' }).click();
  await expect(page).toHaveTitle(/Log in/);
  await field(page, 'Email').fill(email);
  await field(page, 'Password').fill(PASSWORD);
  await page.keyboard.press('Enter');
  await button(page, 'Accept invitation').click();
  await expect(page.getByRole('heading', { level: 1 })).toHaveText('Second');

  await page.getByRole('button', { name: 'switch organization' }).press('Enter');
  await page.getByRole('menuitem', { name: 'First' }).press('Enter');
  await expect(page.getByRole('heading', { level: 1 })).toHaveText('First');
});
