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
import { checkLooks } from './support/looks';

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
  await expect(page.getByRole('dialog')).toContainText('Its balance of $5.00 can no longer be spent');
  await checkLooks(page, 'deleting an organization');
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

test('a change of role says which invitations it withdraws, and keeps the others', async ({ page }) => {
  const org = await Org.create();
  const email = uniqueEmail('bo');
  const second = new Org(await org.join('owner', email), org.id);
  await second.call('POST', '/invitations', { email: 'kept@example.com', role: 'member' });
  await second.call('POST', '/invitations', { email: 'lost@example.com', role: 'owner' });
  await openAs(page, org.token, org.page('members'));
  await rowAction(page, email, 'Change role');
  await page.getByRole('radio', { name: 'Admin' }).check();
  await expect(page.getByRole('dialog')).toContainText('withdraws 1 open invitation that they made: lost@example.com.');
  await checkLooks(page, 'a change of role');
  await submit(page, 'Save');
  expect(await org.list('/invitations')).toMatchObject([{ email: 'kept@example.com' }]);

  await button(page, 'Invite').click();
  await field(page, 'Email').fill(email);
  await button(page, 'Create invitation').click();
  await expectRefused(field(page, 'Email'), /already a member/);
});

test('an invitation names its organization and role, and a dead link says so at once', async ({ page, faults }) => {
  const org = await Org.create('Dry Goods');
  const email = uniqueEmail('bo');
  const { id, token } = await org.call<{ id: string; token: string }>('POST', '/invitations', { email, role: 'admin' });
  const link = `/#/invitation?token=${token}`;
  await page.goto(link);
  await expect(page.getByRole('main')).toContainText('invited to join Dry Goods as an admin');
  await expect(field(page, 'Email')).toHaveValue(email);
  await checkLooks(page, 'an invitation');
  await openAs(page, org.token, link);
  await expect(page.getByRole('main')).toContainText(`This invitation is for ${email}, and you are logged in as`);

  await org.call('DELETE', `/invitations/${id}`);
  await page.reload();
  await expect(page.getByRole('heading', { level: 1 })).toHaveText('This link no longer works');
  await checkLooks(page, 'a dead link');
  expect(faults.splice(0)).toEqual([expect.stringMatching(/^403 .*\/preview$/)]);
});

test("a demoted admin's open page follows their role", async ({ page, faults }) => {
  const org = await Org.create();
  const slug = await org.agent('Echo', { kind: 'echo' });
  const token = await org.join('admin');
  const { id } = await new Api(token).call('GET', '/me');
  async function setRole(role: string) {
    await org.call('PATCH', `/members/${id}`, { role });
    await page.clock.fastForward(10_000);
  }
  await page.clock.install();
  await openAs(page, token, org.page(`agents/${slug}/settings`));
  await field(page, 'Name').fill('Not mine to rename');

  await setRole('member');
  await expect(field(page, 'Name')).toBeDisabled();
  await expect(field(page, 'Name')).toHaveValue('Echo');
  await expect(button(page, 'Delete agent')).toBeHidden();
  await setRole('finance');
  await expect(page.getByRole('main')).toContainText('Your role does not include this page');
  await setRole('admin');
  await expect(field(page, 'Name')).toBeEnabled();
  // The count of approvals may have been asked for before the page knew.
  expect(faults.splice(0).filter((fault) => !/^403 .*\/approvals\?/.test(fault))).toEqual([]);
});
