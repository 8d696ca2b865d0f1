import { expect } from '@playwright/test';
import { readFile } from 'node:fs/promises';
import { Api, callAgent, Org, platform, uniqueEmail } from './support/api';
import {
  button,
  confirmRowAction,
  copied,
  field,
  follow,
  openAs,
  row,
  rowAction,
  section,
  submit,
  test,
} from './support/fixtures';
import { checkLooks } from './support/looks';
import { addClerk } from './support/scenario';

test('a service token is made, is named in the audit log, and is revoked', async ({ page }) => {
  const org = await Org.create();
  const email = uniqueEmail('bo');
  await openAs(page, await org.join('admin', email), org.page('tokens'));
  await button(page, 'New token').click();
  await field(page, 'Name').fill('Pipeline');
  await expect(page.getByRole('radio', { name: 'Owner' })).toHaveCount(0);
  await page.getByRole('radio', { name: 'Admin' }).check();
  await field(page, 'Last day').fill('2099-01-31');
  await button(page, 'Create token').click();
  const script = new Org(await copied(page, 'Service token'), org.id);
  await submit(page, 'Done');
  await expect(row(page, 'Service tokens', 'Pipeline')).toContainText(`Admin${email}`);
  expect(await org.list('/tokens')).toMatchObject([{ expires_at: '2099-01-31T23:59:59Z' }]);

  await script.key('Partner', []);
  await confirmRowAction(page, 'Pipeline', 'Revoke');
  expect((await script.send('GET', '')).status).toBe(401);
  await follow(page, 'Main', 'Audit log');
  await expect(row(page, 'Audit log', 'Key created')).toContainText('Pipeline Service token');
  await expect(row(page, 'Audit log', 'Service token revoked')).toContainText('Pipeline');
});

test('a configuration is previewed, applied, downloaded and pruned', async ({ page }) => {
  const org = await Org.create();
  const file = (name: string) => `agents:\n  - ref: desk\n    name: ${name}\n    runtime: {kind: echo}\n`;
  const [yaml, preview] = [field(page, 'YAML'), section(page, 'Preview')];
  await openAs(page, org.token, org.page('configuration'));
  await yaml.fill(`${file('Desk')}    colour: red\n`);
  await button(page, 'Preview').click();
  await expect(page.getByRole('alert')).toContainText(/line 5: .*colour/);

  // As Windows PowerShell would have saved it.
  const buffer = Buffer.from(`\ufeff${file('Café').replaceAll('\n', '\r\n')}`, 'utf16le');
  await page.locator('input[type=file]').setInputFiles({ name: 'portico.yaml', mimeType: 'application/yaml', buffer });
  await expect(yaml).toHaveValue(file('Café'));
  await button(page, 'Preview').click();
  await expect(preview).toContainText('CreateAgent desk');
  expect(await org.list('/agents')).toEqual([]);
  await button(preview, 'Apply').click();
  await submit(page, 'Apply');
  expect(await org.list('/agents')).toMatchObject([{ name: 'Café' }]);
  await button(page, 'Preview').click();
  await expect(preview).toContainText('already matches');

  const [download] = await Promise.all([page.waitForEvent('download'), button(page, 'Download YAML').click()]);
  expect(await readFile(await download.path(), 'utf8')).toContain('ref: desk');

  await yaml.fill(file('Desk'));
  await expect(preview).toBeHidden();
  await page.getByRole('switch', { name: 'Prune' }).check();
  await button(page, 'Preview').click();
  await expect(preview).toContainText('nameCaféDesk');
  await org.agent('Latecomer', { kind: 'echo' });
  await button(preview, 'Apply').click();
  await button(page.getByRole('dialog'), 'Apply').click();
  await expect(page.getByRole('alert')).toContainText('has changed since the preview');
  await submit(page, 'Cancel');
  await expect(preview).toContainText('DeleteAgent latecomer');
  await checkLooks(page, 'a preview');
  await button(preview, 'Apply').click();
  await expect(page.getByRole('dialog')).toContainText('This deletes 1 item');
  await submit(page, 'Apply');
  expect(await org.list('/agents')).toMatchObject([{ name: 'Desk' }]);
});

test('revisions are compared and restored, and a turn names its own', async ({ page, outside }) => {
  const org = await Org.create();
  const { slug, key } = await addClerk(org, outside);
  const task = await callAgent(slug, key, 'Is tea in stock?');
  const { runtime } = await org.call<{ runtime: object }>('GET', `/agents/${slug}`);
  await org.call('PATCH', `/agents/${slug}`, {
    runtime: { ...runtime, model: 'small', connectors: [] },
    guardrails: [],
  });

  await openAs(page, org.token, org.page(`activity/tasks/${task.id}`));
  await expect(page.getByRole('group', { name: 'Turn 1' })).toContainText("Agent's revision2");
  await page.goto(org.page(`agents/${slug}/revisions`));
  await expect(row(page, 'Revisions', 'Current')).toContainText('Model');
  await button(page, 'Revision 3').click();
  await expect(row(page, 'What changed', 'Connectors').getByRole('cell')).toHaveText(['Connectors', 'shop', 'None']);
  await field(page, 'Compare with').selectOption('Revision 1');
  await expect(row(page, 'What changed', 'Enabled')).toContainText('NoYes');
  await checkLooks(page, 'two revisions');
  await submit(page, 'Close');

  await rowAction(page, 'revision 1', 'Restore');
  await expect(row(page, 'What changed', 'Model').getByRole('cell')).toHaveText(['Model', 'small', 'large']);
  await button(page, 'Restore').click();
  await expect(page.getByRole('dialog')).toContainText('“Expose over A2A” stays as it is');
  await submit(page, 'Done');
  await expect(row(page, 'Revisions', 'Current')).toContainText('Restored revision 1');
  expect(await org.call('GET', `/agents/${slug}`)).toMatchObject({ runtime });
});

test("a key's secret is rotated, and so is its webhook secret", async ({ page }) => {
  const org = await Org.create();
  const slug = await org.agent('Echo', { kind: 'echo' });
  const { key: first } = await org.key('Partner', [slug]);
  const askSecret = (key: string) => new Api(key).send('GET', `/a2a/agents/${slug}/webhook-secret`);
  async function rotate(hours: string) {
    await rowAction(page, 'Partner', 'Rotate');
    await field(page, 'Keep the old secret for').fill(hours);
    await button(page, 'Rotate').click();
    const key = await copied(page, 'API key');
    await submit(page, 'Done');
    return key;
  }

  await openAs(page, org.token, org.page('keys'));
  const second = await rotate('2');
  await expect(row(page, 'API keys', 'Partner')).toContainText(`Old secret …${first.slice(-4)} works until`);
  await callAgent(slug, first, 'Hello');
  await expect.poll(() => org.list('/keys')).toMatchObject([{ old_secret: { last_used_at: expect.any(String) } }]);
  await page.reload();
  await expect(row(page, 'API keys', 'Partner')).toContainText('. Last used');
  await checkLooks(page, 'a rotated key');
  const third = await rotate('0');
  await expect(row(page, 'API keys', 'Partner')).toContainText(`Old secret …${second.slice(-4)} ended`);
  await expect.poll(async () => (await askSecret(second)).status).toBe(401);

  const secret = async () => ((await (await askSecret(third)).json()) as { secret: string }).secret;
  const before = await secret();
  await page.goto(org.page(`agents/${slug}/integrate`));
  await expect(section(page, 'Keys with access')).toBeVisible();
  await rowAction(page, 'Partner', 'Rotate webhook secret');
  await submit(page, 'Rotate');
  await expect.poll(secret).not.toBe(before);
  await follow(page, 'Main', 'Audit log');
  await expect(row(page, 'Audit log', 'Webhook secret rotated')).toContainText('Caller: Partner');
});

test('the operator caps and suspends an organization, disables a user, and makes a token', async ({ page }) => {
  const email = uniqueEmail('ada');
  const org = await Org.create('Overdue', email);
  const slug = await org.agent('Echo', { kind: 'echo' });
  async function findOrg() {
    await openAs(page, platform.token, '/#/platform');
    await field(page, 'Search').fill(org.id);
  }

  await findOrg();
  await rowAction(page, 'Overdue', 'Set caps');
  await field(page, 'Requests a minute').fill('30');
  await submit(page, 'Save');
  await confirmRowAction(page, 'Overdue', 'Suspend');
  await expect(row(page, 'Organizations', 'Overdue')).toContainText('SuspendedCapped at 30 requests a minute');

  await openAs(page, org.token, org.page(`agents/${slug}/integrate`));
  await expect(page.getByRole('alert')).toContainText('This organization is suspended');
  await expect(field(page, 'Requests a minute')).toHaveAccessibleDescription(/The operator caps it at 30/);
  await follow(page, 'Main', 'Audit log');
  await expect(row(page, 'Audit log', 'Organization caps set')).toContainText('No cap → 30');

  await findOrg();
  await rowAction(page, 'Overdue', 'Lift the suspension');
  await expect(row(page, 'Organizations', 'Overdue')).not.toContainText('Suspended');

  await follow(page, 'Main', 'Users');
  await expect(page).toHaveTitle(/Users/);
  await field(page, 'Search').fill(email);
  await expect(row(page, 'Users', '@')).toHaveCount(1);
  await confirmRowAction(page, email, 'Disable');
  await expect(row(page, 'Users', email)).toContainText('Disabled');
  expect((await org.send('GET', '')).status).toBe(401);
  await rowAction(page, email, 'Enable');
  await expect(row(page, 'Users', email)).toContainText('Active');

  await follow(page, 'Main', 'Service tokens');
  await button(page, 'New token').click();
  await field(page, 'Name').fill('Billing sync');
  await button(page, 'Create token').click();
  const script = new Api(await copied(page, 'Service token'), platform.prefix);
  await submit(page, 'Done');
  expect(await script.call('GET', `/orgs/${org.id}`)).toMatchObject({ suspended: false, max_rate_limit: 30 });
  await confirmRowAction(page, 'Billing sync', 'Revoke');
  expect((await script.send('GET', '/orgs')).status).toBe(401);
});
