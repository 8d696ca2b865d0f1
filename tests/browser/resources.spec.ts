import { expect } from '@playwright/test';
import { callAgent, Org } from './support/api';
import {
  button,
  confirmRowAction,
  expectRefused,
  field,
  follow,
  openAs,
  row,
  rowAction,
  submit,
  test,
} from './support/fixtures';
import { addClerk } from './support/scenario';

test('a provider keeps, changes and loses its key, and is deleted only once unused', async ({ page, outside }) => {
  const org = await Org.create();
  const { slug, key } = await addClerk(org, outside);
  const dialog = page.getByRole('dialog');
  async function saveProvider() {
    await button(dialog, 'Save').click();
    await submit(page, 'Done');
  }
  async function sentKey() {
    await callAgent(slug, key, 'Hello');
    return outside.headers['/v1/chat/completions']?.authorization;
  }
  await openAs(page, org.token, org.page('providers'));

  await rowAction(page, 'Models', 'Edit');
  await field(dialog, 'Name').fill('Local');
  await saveProvider();
  expect(await sentKey()).toBe('Bearer sk-test');
  await rowAction(page, 'Local', 'Edit');
  await field(dialog, 'API key').fill('sk-new');
  await saveProvider();
  expect(await sentKey()).toBe('Bearer sk-new');
  await rowAction(page, 'Local', 'Edit');
  await dialog.getByRole('switch', { name: 'Remove the stored key' }).press('Space');
  await saveProvider();
  await expect(row(page, 'Providers', 'Local')).toContainText('None');
  expect(await sentKey()).toBeUndefined();

  await rowAction(page, 'Local', 'Delete');
  await button(dialog, 'Delete').click();
  await expect(dialog.getByRole('alert')).toContainText('The agent “Support desk” uses this provider');
  await org.call('DELETE', `/agents/${slug}`);
  await submit(page, 'Delete');
  await expect(page.getByText('No providers yet')).toBeVisible();
  expect(await org.list('/providers')).toEqual([]);
});

test('a connector lists its tools, keeps or replaces its headers, and is deleted', async ({ page, outside }) => {
  const org = await Org.create();
  await org.call('POST', '/connectors', { name: 'shop', url: `${outside.url}/mcp`, headers: { 'X-Api-Key': 'old' } });
  const dialog = page.getByRole('dialog');
  async function expectSent(key: string) {
    await button(page, 'List tools').click();
    await expect(row(page, 'Tools', 'refund')).toContainText('Pay an order back.');
    await expect.poll(() => outside.headers['/mcp']).toMatchObject({ 'x-api-key': key });
    await submit(page, 'Close');
  }
  await openAs(page, org.token, org.page('connectors'));

  await rowAction(page, 'shop', 'Edit');
  await field(dialog, 'Name').fill('store');
  await submit(page, 'Save');
  await expectSent('old');

  await rowAction(page, 'store', 'Edit');
  await dialog.getByRole('switch', { name: 'Keep the stored headers' }).press('Space');
  // The stored value is not shown, and saving the empty field would erase it.
  await button(dialog, 'Save').click();
  await expectRefused(field(dialog, 'Value'), /Enter its value/);
  await page.keyboard.type('new');
  await submit(page, 'Save');
  await expectSent('new');

  await confirmRowAction(page, 'store', 'Delete');
  await expect(page.getByText('No connectors yet')).toBeVisible();
  expect(await org.list('/connectors')).toEqual([]);
});

test('a knowledge base is renamed, names a file that it refuses, and is emptied and deleted', async ({ page }) => {
  const org = await Org.create();
  const { id } = await org.call('POST', '/knowledge-bases', { name: 'Handbook' });
  await openAs(page, org.token, org.page(`knowledge/${id}`));
  await page.locator('input[type=file]').setInputFiles([
    { name: 'broken.pdf', mimeType: 'application/pdf', buffer: Buffer.from('%PDF-1.7 and no more') },
    { name: 'refunds.md', mimeType: 'text/markdown', buffer: Buffer.from('Refunds take five days.') },
  ]);
  await expect(page.getByRole('alert')).toContainText('broken.pdf: It is a damaged');
  await expect(row(page, 'Documents', 'refunds.md')).toBeVisible();
  await button(page, 'Rename').click();
  await field(page, 'Name').fill('Policies');
  await submit(page, 'Save');

  await follow(page, 'Main', 'Knowledge');
  await expect(row(page, 'Knowledge bases', 'Policies').getByRole('cell').last()).toHaveText('1');
  await page.getByRole('link', { name: 'Policies' }).click();
  await confirmRowAction(page, 'refunds.md', 'Delete');
  await expect(page.getByText('No documents yet')).toBeVisible();
  expect(await org.list('/knowledge-bases')).toMatchObject([{ name: 'Policies', chunks: 0 }]);
  await button(page, 'Delete').click();
  await submit(page, 'Delete');
  await expect(page.getByText('No knowledge bases yet')).toBeVisible();
  expect(await org.list('/knowledge-bases')).toEqual([]);
});

test('a conversation is deleted from its page', async ({ page }) => {
  const org = await Org.create();
  await org.call('POST', `/agents/${await org.agent('Echo', { kind: 'echo' })}/chat`, { text: 'Forget this' });
  await openAs(page, org.token, org.page('activity'));
  await row(page, 'Tasks', 'Forget this').getByRole('link', { name: 'Forget this' }).click();
  await page.getByRole('link', { name: 'Read the transcript' }).click();
  await button(page, 'Delete').click();
  await submit(page, 'Delete');
  await expect(page.getByText('No tasks')).toBeVisible();
  expect(await org.list('/conversations')).toEqual([]);
});

test('a document says which of its pages could not be read', async ({ page }) => {
  const org = await Org.create();
  const { id } = await org.call('POST', '/knowledge-bases', { name: 'Handbook' });
  const text = 'BT /F 12 Tf 50 700 Td (Refunds take five days.) Tj ET';
  // Its first, third and fourth pages are listed but missing.
  const pdf = `%PDF-1.4
1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj
2 0 obj <</Type/Pages/Count 4/Kids[7 0 R 3 0 R 8 0 R 9 0 R]>> endobj
3 0 obj <</Type/Page/Parent 2 0 R/Contents 4 0 R/Resources<</Font<</F 5 0 R>>>>>> endobj
4 0 obj <</Length ${text.length}>> stream\n${text}\nendstream endobj
5 0 obj <</Type/Font/Subtype/Type1/BaseFont/Helvetica>> endobj
trailer <</Root 1 0 R>>`;
  await openAs(page, org.token, org.page(`knowledge/${id}`));
  await page
    .locator('input[type=file]')
    .setInputFiles({ name: 'torn.pdf', mimeType: 'application/pdf', buffer: Buffer.from(pdf) });
  await expect(row(page, 'Documents', 'torn.pdf')).toContainText('Pages 1, 3–4 could not be read.');
});
