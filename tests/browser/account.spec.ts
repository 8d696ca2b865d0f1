import { expect } from '@playwright/test';
import { Api, Org, PASSWORD, uniqueEmail } from './support/api';
import { button, copied, expectRefused, field, openAs, submit, test } from './support/fixtures';
import { mailedLink } from './support/mail';

test('a forgotten password is reset by a mailed link, which works once', async ({ page }) => {
  const email = uniqueEmail('ada');
  const org = await Org.create('Acme', email);
  await page.goto('/');
  await page.getByRole('link', { name: 'Forgot password?' }).click();
  await expect(page).toHaveTitle(/Reset your password/);
  await field(page, 'Email').fill(email);
  await button(page, 'Mail me a link').click();
  await expect(page.getByText('a link is on its way')).toBeVisible();

  const link = await mailedLink(email, 'Reset your Portico password');
  async function choose(password: string) {
    await field(page, 'New password').fill(password);
    await button(page, 'Set password').click();
  }
  await page.goto(link);
  await choose('short');
  await expectRefused(field(page, 'New password'), /8/);
  await choose('a new long password');
  await expect(page).toHaveTitle(/Log in/);
  expect((await org.send('GET', '')).status).toBe(401);
  await field(page, 'Email').fill(email);
  await field(page, 'Password').fill('a new long password');
  await page.keyboard.press('Enter');
  await expect(page.getByRole('heading', { level: 1 })).toHaveText('Acme');

  await page.goto(link);
  await choose('yet another password');
  await expect(page.getByRole('alert')).toContainText('This link has been used or has expired');
});

test('an invitation is mailed, and an account is deleted unless it is a last owner', async ({ page }) => {
  const org = await Org.create();
  const email = uniqueEmail('bo');
  await openAs(page, org.token, org.page('members'));
  await button(page, 'Invite').click();
  await field(page, 'Email').fill(email);
  await button(page, 'Create invitation').click();
  await expect(page.getByRole('dialog')).toContainText(`being mailed to ${email}`);
  expect(await copied(page, 'Invitation link')).toBe(await mailedLink(email, 'You are invited'));
  await submit(page, 'Done');

  await page.goto('/#/account');
  await button(page, 'Link my account').click();
  await expect(page.getByRole('alert')).toHaveText('This organization has no single sign-on.');
  await button(page, 'Delete account').click();
  const password = field(page, 'Your password');
  await password.fill('not the password');
  await password.press('Enter');
  await expectRefused(password, /wrong/);
  await password.fill(PASSWORD);
  await password.press('Enter');
  await expect(page.getByRole('dialog').getByRole('alert')).toContainText('last owner of “Acme”');
  await org.call('DELETE', '');
  await submit(page, 'Delete account');
  await expect(page).toHaveTitle(/Log in/);
  expect((await new Api(org.token).send('GET', '/me')).status).toBe(401);
});
