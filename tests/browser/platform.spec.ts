import { expect } from '@playwright/test';
import { Api, callAgent, Org, PASSWORD, platform, uniqueEmail } from './support/api';
import {
  button,
  confirmRowAction,
  copied,
  expectRefused,
  field,
  follow,
  modelName,
  openAs,
  row,
  rowAction,
  save,
  section,
  submit,
  test,
} from './support/fixtures';
import { checkLooks } from './support/looks';
import { addClerk } from './support/scenario';

const site = new Api('', '');

test("the platform admin's prices are saved in micro-dollars", async ({ page }) => {
  const before = await platform.call<object>('GET', '/prices');
  await openAs(page, platform.token, '/#/platform/prices');
  await button(page, 'Add model').click();
  const model = page.getByRole('group', { name: 'Model 1' });
  // No other test runs this model, so their costs stay the same.
  await modelName(model).fill('dear-4.1');
  await field(model, 'A million input tokens').fill('2.50');
  await button(page, 'Save prices').click();
  await expectRefused(field(model, 'A million output tokens'), /Enter an amount/);
  await page.keyboard.type('10');
  await page.keyboard.press('Enter');
  await expect(page.getByText('Prices saved')).toBeVisible();
  const models = { 'dear-4.1': { input_micros_per_mtok: 2_500_000, output_micros_per_mtok: 10_000_000 } };
  expect(await platform.call('GET', '/prices')).toEqual({ ...before, models });

  await button(page, 'Remove model 1').click();
  await save(page, 'Save prices');
  expect(await platform.call('GET', '/prices')).toEqual(before);
});

test("the platform's channel opens one agent to an issuer's tokens, until it is switched off", async ({
  page,
  outside,
}) => {
  const org = await Org.create();
  const slug = await org.agent('Front desk', { kind: 'echo' });
  const token = outside.token({ sub: 'alice', aud: 'portico' });
  const message = { role: 'user', parts: [{ kind: 'text', text: 'Hello' }] };
  const call = () =>
    new Api(token, '/api').call('POST', '/a2a', { jsonrpc: '2.0', id: 1, method: 'message/send', params: { message } });
  const accept = page.getByRole('switch', { name: 'Accept tokens' });
  await org.call('PATCH', `/agents/${slug}/a2a`, { allow_jwt: true });
  await openAs(page, platform.token, '/#/platform/channel');
  await accept.press('Space');
  await field(page, 'Default audience').fill('portico');
  await button(page, 'Add issuer').click();
  await field(page, 'Name').fill('Company');
  await field(page, 'Issuer (iss)').fill(outside.url);
  await field(page, 'JWKS URL').fill(`${outside.url}/keys`);
  await button(page, 'Save changes').click();
  await expectRefused(field(page, 'Agent that answers'), /Choose one/);
  await field(page, 'Agent that answers').selectOption('Front desk, of Acme');
  await save(page, 'Save changes');
  expect(await call()).toMatchObject({ result: { status: { state: 'completed' } } });

  await field(page, 'Token').fill(token);
  await button(page, 'Check token').click();
  await expect(section(page, 'Check a token')).toContainText('This token is accepted');
  await checkLooks(page, "the platform's channel");

  await accept.press('Space');
  await save(page, 'Save changes');
  await expect(call()).rejects.toThrow(': 404');
  expect(await platform.call('GET', '/channels/a2a')).toMatchObject({
    config: { agent: slug, trusted_issuers: [{ name: 'Company' }] },
  });
});

test("the platform's channel says why its agent does not answer, and can always be switched off", async ({ page }) => {
  const org = await Org.create('Dry Goods');
  const slug = await org.agent('Porter', { kind: 'echo' });
  await org.agent('Keys only', { kind: 'echo' });
  await org.call('PATCH', `/agents/${slug}/a2a`, { allow_jwt: true });
  const accept = page.getByRole('switch', { name: 'Accept tokens' });
  const cause = page.getByRole('main').getByRole('alert');
  await openAs(page, platform.token, '/#/platform/channel');
  await field(page, 'Agent that answers').selectOption('Porter, of Dry Goods');
  await expect(field(page, 'Agent that answers')).not.toContainText('Keys only');
  await accept.press('Space');
  await org.call('PATCH', `/agents/${slug}/a2a`, { allow_jwt: false });
  await save(page, 'Save changes');
  await expect(cause).toContainText('Porter, of Dry Goods, does not accept tokens');

  await org.call('DELETE', `/agents/${slug}`);
  await page.reload();
  await expect(cause).toContainText('Porter, of Dry Goods, has been deleted');
  await checkLooks(page, 'a channel with no agent');
  await accept.press('Space');
  await save(page, 'Save changes');
  await expect(cause).toBeHidden();
  expect(await platform.call('GET', '/channels/a2a')).toMatchObject({ enabled: false });
});

test('a price is matched to a model in use, and an owner sees the calls that it makes too dear', async ({
  page,
  outside,
}) => {
  const before = await platform.call<object>('GET', '/prices');
  const org = await Org.create();
  const { slug, key } = await addClerk(org, outside);
  // No other test runs this model.
  await org.call('PATCH', `/agents/${slug}/a2a`, { model: 'priceless' });
  await openAs(page, platform.token, '/#/platform/prices');
  await expect(page.getByText('In use with no price of their own')).toContainText('priceless');
  await button(page, 'Add model').click();
  const model = page.getByRole('group', { name: 'Model 1' });
  await modelName(model).fill('pricless');
  await field(model, 'A million input tokens').fill('1000000');
  await field(model, 'A million output tokens').fill('1');
  await expect(modelName(model)).toHaveAccessibleDescription(/No agent uses a model of exactly this name/);
  await checkLooks(page, 'a mistyped price');
  await modelName(model).fill('price');
  await page.getByRole('option', { name: 'priceless' }).click();
  await expect(model).not.toContainText('No agent uses');
  await save(page, 'Save prices');

  await expect(callAgent(slug, key, 'Hello')).rejects.toThrow('INSUFFICIENT_FUNDS');
  await openAs(page, org.token, org.page('billing'));
  await expect(page.getByRole('alert')).toContainText('Calls are being refused for lack of funds');
  await checkLooks(page, 'calls refused for funds');
  await platform.call('POST', `/orgs/${org.id}/credits`, { amount_micros: 1_000_000, reference: 'Top-up' });
  await page.reload();
  await expect(page.getByRole('definition').first()).toHaveText('$6.00');
  await expect(page.getByRole('alert')).toBeHidden();
  await platform.call('PUT', '/prices', before);
});

test('each signing key is rotated, and stays published until it is withdrawn', async ({ page }) => {
  const published = async () =>
    (await site.call<{ keys: { kid: string }[] }>('GET', '/.well-known/jwks.json')).keys.map(({ kid }) => kid);
  const old = await published();
  expect(old).toHaveLength(2);
  await openAs(page, platform.token, '/#/platform/channel');
  for (const id of old) {
    await rowAction(page, `key ${id}`, 'Rotate');
    await submit(page, 'Rotate');
    await expect(row(page, 'Signing keys', id)).not.toContainText('Current');
    expect(await published()).toContain(id);
    await confirmRowAction(page, `key ${id}`, 'Withdraw');
    await expect(row(page, 'Signing keys', id)).toBeHidden();
    expect(await published()).not.toContain(id);
  }
  await expect(row(page, 'Signing keys', 'Current')).toHaveCount(2);
  expect(await published()).toHaveLength(2);
  await follow(page, 'Main', 'Audit log');
  await expect(row(page, 'Audit log', 'Signing key rotated')).toHaveCount(2);
});

test("a customer's invitation is withdrawn, or leads to sign-up", async ({ page }) => {
  const [kept, withdrawn] = [uniqueEmail('kept'), uniqueEmail('withdrawn')];
  await platform.call('POST', '/invitations', { email: withdrawn });
  await openAs(page, platform.token, '/#/platform/invitations');
  await rowAction(page, `the invitation of ${withdrawn}`, 'Withdraw');
  await button(page, 'Invite a customer').click();
  await field(page, 'Email').fill(kept);
  await button(page, 'Create invitation').click();
  const link = await copied(page, 'Invitation link');
  await expect.poll(() => platform.list('/invitations')).toMatchObject([{ email: kept }]);

  await page.evaluate(() => localStorage.clear());
  await page.goto('/health');
  await page.goto(link);
  await field(page, 'Password').fill(PASSWORD);
  await button(page, 'Create account').click();
  await expect(field(page, 'Organization name')).toBeVisible();
  expect(await platform.list('/invitations')).toEqual([]);
});

// Here, because its form starts from the platform's prices, which this file changes.
test('an organization is given its own price list, pays by it, and goes back', async ({ page }) => {
  const org = await Org.create('Bulk Buyer');
  const slug = await org.agent('Echo', { kind: 'echo' });
  const { key } = await org.key('Partner', [slug]);
  await openAs(page, platform.token, '/#/platform');
  await field(page, 'Search').fill(org.id);
  await rowAction(page, 'Bulk Buyer', 'Set prices');
  await expect(page.getByText("It pays the platform's prices")).toBeVisible();
  await field(page, 'Each run').fill('0.000251');
  const tokens = section(page, 'Tokens');
  await field(tokens, 'A million input tokens').fill('1.005');
  await field(tokens, 'A million cached tokens').fill('2');
  await button(page, 'Save prices').click();
  await expectRefused(field(tokens, 'A million cached tokens'), /to \$1\.005$/);
  await field(tokens, 'A million cached tokens').fill('0.07');
  await save(page, 'Save prices');
  await expect(button(page, 'Remove this list')).toBeVisible();
  await checkLooks(page, 'own prices');
  await callAgent(slug, key, 'Hello');

  await page.goto(org.page('billing/prices'));
  await expect(row(page, 'Token prices', 'Any').getByRole('cell')).toContainText(['Any', '$1.005', '$0.07', '$0.00']);
  expect(await org.call('GET', '/balance')).toMatchObject({ balance_micros: 5_000_000 - 251 });
  await page.goBack();
  await button(page, 'Remove this list').click();
  await submit(page, 'Remove this list');
  await expect(field(page, 'Each run')).toHaveValue('0.001');
  expect((await platform.send('GET', `/orgs/${org.id}/prices`)).status).toBe(404);
});
