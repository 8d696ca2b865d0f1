import { expect } from '@playwright/test';
import { Api, Org, platform, signUp, uniqueEmail } from './support/api';
import { button, field, follow, openAs, row, section, submit, test } from './support/fixtures';
import { checkLooks } from './support/looks';

test('an owner grants support access, the platform admin uses it, and the owner ends it', async ({ page }) => {
  const name = `Acme ${Date.now()}`;
  const org = await Org.create(name);
  const support = new Api(platform.token, org.prefix);
  await openAs(page, platform.token, org.page('keys'));
  await expect(page.getByText('ask an owner to grant support access')).toBeVisible();
  await expect(button(page, 'New key')).toBeHidden();
  await follow(page, 'Main', 'Settings');
  await expect(section(page, 'Support access')).toContainText('Off.');
  await expect(button(page, 'Grant access')).toBeHidden();
  await checkLooks(page, 'support access, off, for the platform admin');

  await openAs(page, org.token, org.page('settings'));
  await button(page, 'Grant access').click();
  await field(page, 'From now, for').selectOption('1 hour');
  await checkLooks(page, 'support access, granting');
  await submit(page, 'Grant');
  await expect(page.getByText('The platform admin has support access until')).toBeVisible();
  const { support_access_until } = await org.call<{ support_access_until: string }>('GET', '');
  expect((Date.parse(support_access_until) - Date.now()) / 3_600_000).toBeCloseTo(1, 1);

  const email = uniqueEmail('second');
  await support.call('POST', '/keys', { name: 'Trial' });
  await signUp(email, (await support.call<{ token: string }>('POST', '/invitations', { email, role: 'admin' })).token);
  await openAs(page, platform.token, '/#/platform');
  await field(page, 'Search').fill(name);
  await expect(row(page, 'Organizations', name)).toContainText('Until');
  await checkLooks(page, 'support access, in the list of organizations');
  await page.getByRole('link', { name }).click();
  await follow(page, 'Main', 'API keys');
  await expect(page.getByText('You have support access until')).toBeVisible();
  await expect(button(page, 'New key')).toBeVisible();
  await expect(row(page, 'API keys', 'Trial')).toContainText('Ends with support access');
  await checkLooks(page, 'support access, keys');

  await openAs(page, org.token, org.page('members'));
  await expect(row(page, 'Members', email)).toContainText('Ends with support access');
  await checkLooks(page, 'support access, members');
  await follow(page, 'Main', 'Settings');
  await expect(section(page, 'Support access')).toContainText('On until');
  await checkLooks(page, 'support access, on, for the owner');
  await button(page, 'End access').click();
  await submit(page, 'End access');
  await expect(section(page, 'Support access')).toContainText('Off.');
  expect(await org.list('/keys')).toEqual([]);
  expect(await org.list('/members')).toHaveLength(1);
});
