import { expect, type Page } from '@playwright/test';
import { answerOf, callAgent, Org } from './support/api';
import {
  button,
  expectRefused,
  field,
  follow,
  openAs,
  row,
  rowAction,
  save,
  section,
  submit,
  test as base,
} from './support/fixtures';
import { Guarded } from './support/guarded';
import { CLIENT, signInAs } from './support/identity';
import { checkLooks } from './support/looks';

const test = base.extend<{ guarded: Guarded }>({
  // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern.
  guarded: async ({}, use) => {
    const guarded = new Guarded();
    await guarded.start();
    await use(guarded);
    guarded.stop();
  },
});

async function leaveToConnect(page: Page, label: string) {
  await button(page, label).click();
  await button(page.getByRole('dialog'), 'Continue').click();
}

test('a connector is connected at a real OAuth server, and its lost consent shows', async ({
  page,
  guarded,
  outside,
}) => {
  const org = await Org.create();
  const dialog = page.getByRole('dialog');
  const shop = row(page, 'Connectors', 'shop');
  await openAs(page, org.token, org.page('connectors'));
  await button(page, 'Add connector').click();
  await field(dialog, 'Name').fill('shop');
  await field(dialog, 'Server URL').fill(`${guarded.issuer}/mcp`);
  await dialog.getByRole('switch', { name: 'Use OAuth' }).press('Space');
  await checkLooks(page, "a connector's OAuth settings");
  await submit(page, 'Add connector');
  await expect(shop).toContainText('Not connected');

  await leaveToConnect(page, 'Connect');
  await button(page, 'Refuse').click();
  await expect(page.getByRole('alert')).toContainText('gave no access: Refused');
  await button(page, 'Try again').click();
  await signInAs(page, 'ada');
  await expect(shop).toContainText('Connected');
  await button(shop, 'List tools').click();
  await expect(row(page, 'Tools', 'refund')).toBeVisible();
  await page.keyboard.press('Escape');

  const [connector] = await org.list('/connectors');
  const provider = await org.call('POST', '/providers', {
    name: 'Models',
    kind: 'openai',
    base_url: `${outside.url}/v1`,
  });
  await org.agent('Clerk', { kind: 'llm', provider: provider.id, model: 'large', connectors: [connector?.id] });
  await guarded.revokeConsents();
  expect((await org.send('GET', `/connectors/${connector?.id}/tools`)).status).toBe(502);
  await page.goto(`/#/upstream-oauth/${connector?.id}/callback?error=Planted`);
  await expect(page.getByRole('alert')).toHaveText('This attempt to connect has ended, or was not begun in this tab.');
  await page.goto(org.page('agents'));
  await expect(row(page, 'Agents', 'Clerk')).toContainText('A connector needs consent');
  await follow(page, 'Main', 'Connectors');
  await expect(shop).toContainText('Consent lost');
  await expect(button(shop, 'Connect again')).toBeVisible();
  await checkLooks(page, 'a lost consent');

  await rowAction(page, 'shop', 'Edit');
  await dialog.getByRole('switch', { name: 'Use OAuth' }).press('Space');
  await submit(page, 'Save');
  expect(await org.call('GET', `/connectors/${connector?.id}`)).not.toHaveProperty('oauth.grant');
});

test('a remote agent keeps its client secret through an edit, and can use a consent instead', async ({
  page,
  guarded,
}) => {
  const org = await Org.create();
  const slug = await org.agent('Triage', { kind: 'remote', dialect: 'task', url: `${guarded.issuer}/remote` });
  const { key } = await org.key('Partner', [slug]);
  const call = () => callAgent(slug, key, 'Hello');
  const keep = page.getByRole('switch', { name: 'Keep the stored client secret' });
  const status = section(page, 'OAuth');
  await openAs(page, org.token, org.page(`agents/${slug}/settings`));
  await field(page, 'Identity').selectOption('OAuth');
  await field(page, 'Gets its tokens by').selectOption('Client credentials');
  await field(page, 'Client ID').fill(CLIENT.client_id);
  await button(page, 'Save').click();
  await expectRefused(field(page, 'Client secret'), /required/);
  await field(page, 'Client secret').fill(CLIENT.client_secret);
  await save(page);
  await field(page, 'Scope').fill('orders');
  await save(page);
  expect(answerOf(await call())).toBe('Done for portico.');

  await field(page, 'Gets its tokens by').selectOption("An admin's consent");
  await field(page, 'Client ID').fill('');
  await button(page, 'Save').click();
  await expect(page.getByText('It is not kept for a new host')).toBeVisible();
  await keep.press('Space');
  await save(page);
  await leaveToConnect(page, 'Connect');
  await signInAs(page, 'ada');
  await expect(status).toContainText('Connected');
  expect(answerOf(await call())).toBe('Done for ada.');
  await checkLooks(page, "a remote agent's OAuth");

  await button(status, 'Disconnect').click();
  await submit(page, 'Disconnect');
  await expect(status).toContainText('Not connected');
  await call();
  await follow(page, 'Agent', 'Activity');
  await expect(row(page, 'Tasks', 'OAuth failed')).toBeVisible();
  await follow(page, 'Main', 'Agents');
  await expect(row(page, 'Agents', 'Triage')).toContainText('Not connected');
});
