import { expect } from '@playwright/test';
import { Api, Org, PASSWORD, signUp, uniqueEmail } from './support/api';
import {
  button,
  confirmRowAction,
  expectRefused,
  field,
  openAs,
  row,
  rowAction,
  save,
  section,
  submit,
  test,
} from './support/fixtures';

test('an owner changes a role, removes a member and withdraws an invitation', async ({ page }) => {
  const org = await Org.create();
  const email = uniqueEmail('bo');
  const member = new Org(await org.join('member', email), org.id);
  await org.call('POST', '/invitations', { email: 'grace@example.com', role: 'admin' });
  await openAs(page, org.token, org.page('members'));

  await rowAction(page, email, 'Change role');
  await page.getByRole('radio', { name: 'Finance' }).check();
  await submit(page, 'Save');
  await expect(row(page, 'Members', email)).toContainText('Finance');
  expect(await member.call('GET', '')).toMatchObject({ role: 'finance' });
  await confirmRowAction(page, email, 'Remove');
  await expect(row(page, 'Members', email)).toBeHidden();
  expect((await member.send('GET', '')).status).toBe(404);

  await rowAction(page, 'the invitation of grace@example.com', 'Withdraw');
  await expect(page.getByText('No open invitations')).toBeVisible();
  expect(await org.list('/invitations')).toEqual([]);
});

test('an organization is renamed, left by an admin but not by its last owner, and deleted', async ({ page }) => {
  const org = await Org.create();
  await openAs(page, await org.join('admin'), org.page('settings'));
  await field(page, 'Name').fill('Acme Europe');
  await save(section(page, 'Organization'));
  await expect(page.getByRole('button', { name: 'switch organization' })).toContainText('Acme Europe');
  await button(page, 'Leave organization').click();
  await submit(page, 'Leave organization');
  await expect(field(page, 'Organization name')).toBeVisible();
  expect(await org.list('/members')).toMatchObject([{ role: 'owner' }]);

  await openAs(page, org.token, org.page('settings'));
  await button(page, 'Leave organization').click();
  await button(page.getByRole('dialog'), 'Leave organization').click();
  await expect(page.getByRole('dialog').getByRole('alert')).toContainText(/owner/);
  await submit(page, 'Cancel');
  await button(page, 'Delete organization').click();
  await submit(page, 'Delete organization');
  await expect(field(page, 'Organization name')).toBeVisible();
  expect(await new Api(org.token).list('/orgs')).toEqual([]);
});

test('a user ends another login, and changes their password', async ({ page }) => {
  const email = uniqueEmail('cy');
  const logIn = (password: string) => new Api().call<{ token: string }>('POST', '/auth/login', { email, password });
  const elsewhere = new Api(await signUp(email));
  await openAs(page, (await logIn(PASSWORD)).token, '/#/account');
  await row(page, 'Logins', 'Elsewhere').getByRole('button').click();
  await page.getByRole('menuitem', { name: 'End login' }).click();
  await expect(row(page, 'Logins', 'Elsewhere')).toBeHidden();
  expect((await elsewhere.send('GET', '/me')).status).toBe(401);

  await field(page, 'Current password').fill('not my password');
  await field(page, 'New password').fill('a different password');
  await page.keyboard.press('Enter');
  await expectRefused(field(page, 'Current password'), /wrong/);
  await field(page, 'Current password').fill(PASSWORD);
  await save(page, 'Change password');
  await expect(field(page, 'New password')).toBeEmpty();
  await expect(logIn(PASSWORD)).rejects.toThrow(': 401');
  expect(await logIn('a different password')).toHaveProperty('token');
});
