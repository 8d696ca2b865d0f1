import { expect, type Page } from '@playwright/test';
import { Api, logIn, Org, PORTICO, uniqueEmail } from './support/api';
import { button, copied, expectRefused, field, openAs, row, save, submit } from './support/fixtures';
import { CLIENT, signInAs, testWithProvider as test } from './support/identity';
import { checkLooks } from './support/looks';

const browsersLogin = async (page: Page) =>
  new Api(await page.evaluate(() => localStorage.getItem('portico:/:login') ?? ''));

test('an owner sets up single sign-on, links their account and requires it', async ({ page, provider, faults }) => {
  const [ada, bo] = [uniqueEmail('ada'), uniqueEmail('bo')];
  const org = await Org.create('Acme', ada);
  const other = new Org(org.token, (await new Api(org.token).call('POST', '/orgs', { name: 'Side project' })).id);
  const member = await org.join('admin', bo);
  const required = page.getByRole('switch', { name: 'Require single sign-on' });

  await openAs(page, await logIn(ada), org.page('sso'));
  await provider.start(await copied(page, 'Redirect URI'), { ada: 'lovelace@example.org', bo });
  await field(page, 'Issuer').fill(provider.issuer);
  await field(page, 'Client ID').fill(CLIENT.client_id);
  await field(page, 'Client secret').fill(CLIENT.client_secret);
  await save(page);
  await required.check();
  await button(page, 'Save').click();
  await expect(page.getByText('once you have signed in through this provider')).toBeVisible();
  await required.uncheck();

  await button(page, 'Sign in to test and link my account').click();
  await signInAs(page, 'ada');
  await expect(page.getByText('You have signed in through this provider')).toBeVisible();
  await required.check();
  await save(page);
  await checkLooks(page, 'single sign-on');
  const login = await browsersLogin(page);
  expect(await login.call('GET', '/me')).toMatchObject({ email: ada, sso_org_id: org.id });

  await test.step('that login opens no other organization', async () => {
    await page.getByRole('button', { name: 'switch organization' }).click();
    await expect(page.getByRole('menuitem')).toHaveText(['Acme']);
    await page.goto(other.page());
    await expect(page.getByRole('heading')).toHaveText('This login opens one organization');
    expect((await login.send('GET', `/orgs/${other.id}`)).status).toBe(404);
    await page.goto('/#/account');
    await expect(page.getByText('You signed in by single sign-on, which')).toBeVisible();
    await expect(page.getByRole('main').getByRole('heading', { level: 2 })).toHaveText(['Logins']);
  });

  await test.step('a member with a password is sent to the provider, and comes back to their page', async () => {
    await openAs(page, member, org.page('members'));
    await expect(page.getByText('This organization requires single sign-on')).toBeVisible();
    await checkLooks(page, 'single sign-on is required');
    await button(page, 'Sign in with single sign-on').click();
    await signInAs(page, 'bo');
    await expect(row(page, 'Members', bo)).toContainText('YouAdmin');
    expect(new Set(faults.splice(0))).toEqual(new Set([`403 ${PORTICO}${org.prefix}`]));
    expect((await new Api(member).send('GET', '/me')).status).toBe(401);
  });

  await openAs(page, login.token, org.page('sso'));
  await button(page, 'Remove').click();
  await submit(page, 'Remove');
  await expect(page).toHaveTitle(/Log in/);
  expect(await org.call('GET', '/sso')).toMatchObject({ issuer: null });
});

test("a newcomer gets the default role, and nobody gets a member's account", async ({ page, provider, faults }) => {
  const [ada, cy] = [uniqueEmail('ada'), uniqueEmail('cy')];
  const org = await Org.create('Acme', ada);
  const { redirect_uri, login_url } = await org.call<{ redirect_uri: string; login_url: string }>('GET', '/sso');
  await provider.start(redirect_uri, { namesake: ada, cy });
  await org.call('PUT', '/sso', { issuer: provider.issuer, ...CLIENT, default_role: 'finance' });

  await page.goto(login_url);
  await signInAs(page, 'namesake');
  await expect(page.getByRole('alert')).toContainText('A member has this email already');
  expect(faults.splice(0)).toEqual([expect.stringMatching(/^403 .*\/finish$/)]);
  expect((await browsersLogin(page)).token).toBe('');
  await page.reload();
  await expect(page.getByRole('alert')).toContainText('This sign-in has ended');
  await button(page, 'Try again').click();
  await button(page, 'Refuse').click();
  await expect(page.getByRole('alert')).toContainText('did not sign you in: Refused');
  await checkLooks(page, 'a failed sign-in');

  // A page that is in no organization, so the login page has to ask which.
  await page.goto('/#/account');
  await page.getByRole('link', { name: 'Sign in with single sign-on' }).click();
  const link = field(page, 'Sign-in link or organization ID');
  await link.fill('Acme');
  await link.press('Enter');
  await expectRefused(link, /whole link/);
  await link.fill(login_url);
  await link.press('Enter');
  await signInAs(page, 'cy');
  await expect(page).toHaveTitle(/Your account/);
  expect(await org.list('/members')).toEqual(
    expect.arrayContaining([expect.objectContaining({ email: cy, role: 'finance' })]),
  );

  await button(page, 'Delete account').click();
  await submit(page, 'Delete account');
  await expect(page).toHaveTitle(/Log in/);
  expect(await org.list('/members')).toMatchObject([{ email: ada, role: 'owner' }]);
});
