import { expect, type Page } from '@playwright/test';
import { Api, Org, platform } from './support/api';
import { button, field, follow, openAs, test } from './support/fixtures';
import { checkLooks } from './support/looks';
import { orgPages, platformPages, visit, type Visit } from './support/pages';
import { busyOrg } from './support/scenario';

async function checkEach(page: Page, visits: Visit[]) {
  for (const each of visits) {
    await visit(page, each);
    await checkLooks(page, each[0]);
  }
}

test('every page passes axe in light and dark, and fits a phone', async ({ page, outside }) => {
  const scenario = await busyOrg(outside);
  const { org } = scenario;
  await org.call('POST', '/tokens', { name: 'Pipeline', role: 'admin' });
  const { email } = await new Api(org.token).call<{ email: string }>('GET', '/me');
  const invitation = await (
    await Org.create()
  ).call<{ token: string }>('POST', '/invitations', { email, role: 'member' });
  await openAs(page, org.token, org.page('no-such-page'));
  await checkEach(page, [
    ...orgPages(scenario),
    [org.page('agents/new'), 'Output schema'],
    [org.page('guardrails/notifications'), 'Bearer token'],
    [org.page('tokens'), 'Made by'],
    [org.page('sso'), 'Redirect URI'],
    ['/#/account', 'This browser'],
    ['/#/new-organization', 'Name your organization'],
    [`/#/invitation?token=${invitation.token}`, 'Accept invitation'],
  ]);
  await openAs(page, platform.token, '/#/platform/invitations');
  await checkEach(page, platformPages);
});

test('so do the pages that a new user meets, and a dialog with an error', async ({ page }) => {
  await page.goto('/');
  await expect(button(page, 'Log in')).toBeVisible();
  await checkLooks(page, 'login');
  await page.goto('/#/signup');
  await expect(button(page, 'Create account')).toBeVisible();
  await checkLooks(page, 'sign-up');
  await checkEach(page, [
    ['/#/forgot-password', 'Mail me a link'],
    ['/#/reset-password?token=any', 'Set password'],
    ['/#/sso', 'Sign-in link'],
  ]);

  const org = await Org.create();
  await openAs(page, org.token, '/');
  await expect(page.getByText('Make your first A2A call')).toBeVisible();
  await expect(page.getByText('No conversations')).toBeVisible();
  await checkLooks(page, 'first steps');
  await button(page, 'Add provider').press('Enter');
  await expect(field(page, 'Vendor')).toBeFocused();
  await field(page, 'Name').press('Enter');
  await expect(field(page, 'Base URL')).toHaveAttribute('aria-invalid', 'true');
  await checkLooks(page, 'a dialog');
  await page.keyboard.press('Escape');
  await expect(button(page.getByRole('main'), 'Add provider')).toBeFocused();
});

test('on a phone the navigation is a drawer, whose menu sets a colour scheme that lasts', async ({ page }) => {
  const org = await Org.create();
  await page.setViewportSize({ width: 375, height: 720 });
  await openAs(page, org.token, org.page('keys'));
  await button(page, 'Open navigation').click();
  await page.getByRole('button', { name: 'account menu' }).click();
  await page.getByRole('menuitem', { name: 'Dark' }).click();
  await follow(page, 'Main', 'Knowledge');
  await expect(page.getByRole('dialog')).toBeHidden();
  await page.reload();
  await expect(page.getByRole('heading', { level: 1 })).toHaveText('Knowledge');
  await expect(page.locator('html')).toHaveAttribute('data-mantine-color-scheme', 'dark');
});
