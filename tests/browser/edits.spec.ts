// No edit is lost: neither the user's own, nor one that somebody else made meanwhile.

import { expect, type Page } from '@playwright/test';
import { callAgent, Org } from './support/api';
import {
  button,
  confirmRowAction,
  copied,
  expectRefused,
  field,
  follow,
  openAs,
  rowAction,
  save,
  section,
  submit,
  test,
} from './support/fixtures';
import { checkLooks } from './support/looks';
import { addClerk } from './support/scenario';

const anAdminOf = async (org: Org) => new Org(await org.join('admin'), org.id);

const conflict = (page: Page) => page.getByRole('alert').filter({ hasText: 'someone else changed this' });

/** Collects the body of each write from now on. */
function writesOf(page: Page) {
  const bodies: unknown[] = [];
  page.on('request', (request) => {
    if (request.method() !== 'GET') bodies.push(request.postDataJSON());
  });
  return bodies;
}

test('a budget form does not bring back a grant that an admin revoked in their own browser', async ({
  page,
  browser,
}) => {
  const org = await Org.create();
  const slug = await org.agent('Echo', { kind: 'echo' });
  await org.key('Partner', [slug]);
  await openAs(page, org.token, org.page(`agents/${slug}/integrate`));
  await rowAction(page, 'Partner', 'Set budget');
  await field(page, 'Monthly budget').fill('5');

  const other = await browser.newPage();
  await openAs(other, await org.join('admin'), org.page(`agents/${slug}/integrate`));
  await confirmRowAction(other, 'Partner', 'Revoke access');
  await other.close();

  await button(page.getByRole('dialog'), 'Save').click();
  await expect(page.getByRole('alert')).toContainText('access was revoked while you were editing');
  expect(await org.list(`/agents/${slug}/grants`)).toEqual([]);
});

test('an issuer that an admin removed stays removed, beside an edit of another', async ({ page, outside }) => {
  const org = await Org.create();
  const admin = await anAdminOf(org);
  const issuer = (name: string) => ({ name, issuer: outside.url, jwks_url: `${outside.url}/keys`, audience: name });
  await org.call('PUT', '/channels/a2a', { config: { trusted_issuers: [issuer('Old'), issuer('Company')] } });
  await openAs(page, org.token, org.page('issuers'));
  await field(page.getByRole('group', { name: 'Issuer 2' }), 'User claim').fill('oid');
  await admin.call('PUT', '/channels/a2a', { config: { task_ttl: '1h', trusted_issuers: [issuer('Company')] } });

  await button(page, 'Save changes').click();
  await expect(conflict(page).getByRole('listitem')).toHaveText([
    'Callers can fetch a task for: changed to 1 hour',
    'Issuer “Old”: removed',
  ]);
  await save(page, 'Save changes');
  expect(await org.call('GET', '/channels/a2a')).toMatchObject({
    config: { task_ttl: '1h', trusted_issuers: [{ name: 'Company', user_claim: 'oid' }] },
  });
});

test('a withdrawn knowledge base stays withdrawn, and only what changed is sent', async ({ page, outside }) => {
  const org = await Org.create();
  const admin = await anAdminOf(org);
  const { slug } = await addClerk(org, outside);
  const base = await org.call('POST', '/knowledge-bases', { name: 'Handbook' });
  await org.call('PATCH', `/agents/${slug}/a2a`, { knowledge_base: base.id });
  await openAs(page, org.token, org.page(`agents/${slug}/integrate`));
  const form = section(page, 'Knowledge and models');
  await form.getByRole('combobox', { name: 'Models that callers may choose' }).fill('small');
  await page.keyboard.press('Enter');
  await admin.call('PATCH', `/agents/${slug}/a2a`, { knowledge_base: null });

  const writes = writesOf(page);
  await button(form, 'Save').click();
  await expect(conflict(page)).toContainText('Knowledge base: changed to “None”');
  await save(form);
  expect(writes).toEqual([{ allowed_models: ['small'] }]);
  expect(await org.call('GET', `/agents/${slug}/a2a`)).toMatchObject({ knowledge_base: null });
});

test('where two people changed the same setting, the later one chooses', async ({ page }) => {
  const org = await Org.create();
  const admin = await anAdminOf(org);
  const slug = await org.agent('Echo', { kind: 'echo' });
  await openAs(page, org.token, org.page(`agents/${slug}/settings`));

  for (const [choice, theirs, kept] of [
    ['Take theirs', 'Parrot', 'Parrot'],
    ['Keep mine', 'Macaw', 'Mirror'],
  ] as const) {
    await field(page, 'Name').fill('Mirror');
    await field(page, 'Description').fill(choice);
    await admin.call('PATCH', `/agents/${slug}`, { name: theirs, tags: [theirs] });
    // Saving again decides nothing.
    for (let press = 0; press < 2; press++) {
      await button(page, 'Save').click();
      await expect(conflict(page)).toContainText(`Name: changed to “${theirs}”`);
    }
    if (choice === 'Keep mine') await checkLooks(page, 'a conflict');
    await button(page, choice).click();
    await save(page);
    expect(await org.call('GET', `/agents/${slug}`)).toMatchObject({ name: kept, description: choice, tags: [theirs] });
  }
});

test('a change that lands in the middle of a save is refused by the server, and shown', async ({ page }) => {
  const org = await Org.create();
  const admin = await anAdminOf(org);
  await openAs(page, org.token, org.page('settings'));
  await field(page, 'Name').fill('Mine');
  await page.route(`**${org.prefix}`, async (route) => {
    if (route.request().method() === 'PATCH') await admin.call('PATCH', '', { name: 'Theirs' });
    await route.continue();
  });
  const refused = page.waitForResponse((response) => response.status() === 412);
  await button(section(page, 'Organization'), 'Save').click();
  await refused;
  await expect(conflict(page)).toContainText('Name: changed to “Theirs”');
  expect(await org.call('GET', '')).toMatchObject({ name: 'Theirs' });
});

test('saving an unchanged alert sends nothing', async ({ page, outside }) => {
  const org = await Org.create();
  await org.call('PATCH', '/billing', { low_balance_micros: 10_000_000, webhook_url: `${outside.url}/webhook` });
  await openAs(page, org.token, org.page('billing/alerts'));
  const writes = writesOf(page);
  await field(page, 'Threshold').fill('10');
  await button(page, 'Save').click();
  await expect(page.getByText('No changes to save')).toBeVisible();
  await expect(field(page, 'Threshold')).toHaveValue('10.00');
  expect(writes).toEqual([]);
});

test("a remote agent's form asks for each secret that an edit would drop", async ({ page, outside }) => {
  const org = await Org.create();
  const url = `${outside.url}/remote`;
  const headers = [{ name: 'X-Team', value: 'blue', secret: true }];
  const slug = await org.agent('Triage', { kind: 'remote', dialect: 'task', url, headers, identity: { token: 'old' } });
  const { key } = await org.key('Partner', [slug]);
  const secret = page.getByRole('switch', { name: 'Secret' });
  async function expectAsked(label: string, message: RegExp) {
    await button(page, 'Save').click();
    await expectRefused(field(page, label), message);
  }
  await openAs(page, org.token, org.page(`agents/${slug}/settings`));

  await secret.press('Space');
  await expectAsked('Value', /Enter its value/);
  await secret.press('Space');
  await field(page, 'URL').fill(`${await outside.anotherPort()}/remote`);
  await expectAsked('Token', /new host or port/);
  await field(page, 'Token').fill('new');
  await expectAsked('Value', /new host or port/);
  await field(page, 'Value').fill('green');
  await save(page);

  await field(page, 'Header').fill('X-Squad');
  await expectAsked('Value', /Enter its value/);
  await field(page, 'Value').fill('red');
  await save(page);
  await callAgent(slug, key, 'Hello');
  expect(outside.headers['/remote/task']).toMatchObject({ authorization: 'Bearer new', 'x-squad': 'red' });
});

test('so do the forms of a provider, a connector and the approval webhook', async ({ page, outside }) => {
  const org = await Org.create();
  await addClerk(org, outside);
  await org.call('POST', '/connectors', { name: 'sealed', url: `${outside.url}/mcp?key=k7Qw9z` });
  await org.call('PUT', '/approval-webhook', { url: `${outside.url}/webhook`, token: 'hook-token' });
  const moved = await outside.anotherPort();
  const dialog = page.getByRole('dialog');

  await openAs(page, org.token, org.page('providers'));
  await rowAction(page, 'Models', 'Edit');
  await field(dialog, 'Base URL').fill(`${moved}/v1`);
  await button(dialog, 'Save').click();
  await expectRefused(field(dialog, 'API key'), /new host or port/);
  await page.keyboard.type('sk-again');
  await button(dialog, 'Save').click();
  await submit(page, 'Done');
  expect(await org.list('/providers')).toMatchObject([{ base_url: `${moved}/v1`, has_api_key: true }]);

  await follow(page, 'Main', 'Connectors');
  await rowAction(page, 'shop', 'Edit');
  await field(dialog, 'Server URL').fill(`${moved}/mcp`);
  await button(dialog, 'Save').click();
  await expect(dialog).toContainText('A stored header is not sent to a new host or port');
  await submit(page, 'Cancel');
  await rowAction(page, 'sealed', 'Edit');
  await field(dialog, 'Server URL').fill(moved);
  await button(dialog, 'Save').click();
  await expectRefused(field(dialog, 'Server URL'), /Enter the whole URL/);
  await submit(page, 'Cancel');

  await page.goto(org.page('guardrails/notifications'));
  await field(page, 'URL').fill(`${moved}/webhook`);
  await button(page, 'Save').click();
  await expectRefused(field(page, 'Bearer token'), /Enter the token again/);
  await page.getByRole('switch', { name: 'Remove the stored token' }).press('Space');
  await save(page);
  expect(await org.call('GET', '/approval-webhook')).toMatchObject({ has_token: false });
});

test('leaving a page with unsaved edits asks first', async ({ page }) => {
  const org = await Org.create();
  const slug = await org.agent('Echo', { kind: 'echo' });
  const heading = page.getByRole('heading', { level: 1 });
  await openAs(page, org.token, org.page(`agents/${slug}/usage`));
  await follow(page, 'Agent', 'Settings');
  await field(page, 'Description').fill('Half a thought');

  await follow(page, 'Main', 'Members');
  await expect(page.getByRole('dialog')).toContainText('Leave without saving?');
  await checkLooks(page, 'leaving unsaved edits');
  await submit(page, 'Keep editing');
  await page.evaluate(() => history.back());
  await submit(page, 'Keep editing');
  await page.evaluate((typed) => location.assign(typed), org.page('members'));
  await submit(page, 'Keep editing');
  await expect(page).toHaveURL(/settings$/);
  const asked = page.waitForEvent('dialog');
  await page.evaluate(() => void setTimeout(() => location.reload()));
  await (await asked).dismiss();
  await expect(field(page, 'Description')).toHaveValue('Half a thought');

  await follow(page, 'Main', 'Members');
  await submit(page, 'Discard changes');
  await expect(heading).toHaveText('Members');

  // Edits of something that is being deleted are not worth asking about.
  await page.goto(org.page(`agents/${slug}/settings`));
  await field(page, 'Description').fill('Never mind');
  await button(page, 'Delete agent').click();
  await submit(page, 'Delete agent');
  await expect(heading).toHaveText('Agents');
});

test("a webhook's hidden path is not dropped by a change of port", async ({ page, outside }) => {
  const org = await Org.create();
  const url = `${outside.url}/hooks/k7Qw9z`;
  await org.call('PUT', '/approval-webhook', { url });
  await org.call('PATCH', '/billing', { low_balance_micros: 1, webhook_url: url });
  const moved = await outside.anotherPort();
  for (const [address, label] of [
    ['guardrails/notifications', 'URL'],
    ['billing/alerts', 'Webhook URL'],
  ] as const) {
    await openAs(page, org.token, org.page(address));
    await field(page, label).fill(moved);
    await button(page, 'Save').click();
    await expectRefused(field(page, label), /Enter the whole URL/);
    await field(page, label).fill(`${moved}/webhook`);
    await save(page);
  }
});

test("a chat's draft outlasts a change of chat, and leaving it asks first", async ({ page }) => {
  const org = await Org.create();
  const slug = await org.agent('Echo', { kind: 'echo' });
  await openAs(page, org.token, org.page(`agents/${slug}/chat`));
  await field(page, 'Message').fill('Half a thought');
  await button(page, 'New chat').click();
  await follow(page, 'Agent', 'Usage');
  await submit(page, 'Keep editing');
  await expect(field(page, 'Message')).toHaveValue('Half a thought');

  // Once sent it is no longer a draft, even if the chat was changed while it was on its way.
  let release = () => {};
  const released = new Promise<void>((resolve) => (release = resolve));
  await page.route('**/chat', (route) => released.then(() => route.continue()));
  await button(page, 'Send').click();
  await button(page, 'New chat').click();
  release();
  await expect(field(page, 'Message')).toBeEmpty();
  expect(await org.list('/tasks')).toHaveLength(1);
});

test('closing an edited dialog asks first', async ({ page }) => {
  const org = await Org.create();
  await openAs(page, org.token, org.page('keys'));
  await button(page, 'New key').click();
  await field(page, 'Name').fill('Partner');
  await page.keyboard.press('Escape');
  await button(page, 'Keep editing').click();
  await expect(field(page, 'Name')).toHaveValue('Partner');
  await button(page, 'Close').click();
  await button(page, 'Discard changes').click();
  await expect(page.getByRole('dialog')).toHaveCount(0);
});

test('a slow "Create key" stays open until its key is shown', async ({ page }) => {
  const org = await Org.create();
  const dialog = page.getByRole('dialog');
  await openAs(page, org.token, org.page('agents'));
  await follow(page, 'Main', 'API keys');
  await button(page, 'New key').click();
  await field(dialog, 'Name').fill('Partner');
  let release = () => {};
  const released = new Promise<void>((resolve) => (release = resolve));
  await page.route('**/keys', (route) => released.then(() => route.continue()));
  await button(dialog, 'Create key').click();

  await expect(button(dialog, 'Cancel')).toBeDisabled();
  await expect(button(dialog, 'Close')).toBeDisabled();
  await page.keyboard.press('Escape');
  // The router undoes the step back, which is a second move.
  await page.evaluate(
    () =>
      new Promise<void>((resolve) => {
        addEventListener('popstate', () => location.hash.endsWith('/keys') && resolve());
        history.back();
      }),
  );
  release();
  await expect(button(dialog, 'Done')).toBeFocused();
  await page.keyboard.press('Escape');
  expect(await copied(dialog, 'API key')).toMatch(/^ptk_/);
});
