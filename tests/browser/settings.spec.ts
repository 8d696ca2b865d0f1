import { expect } from '@playwright/test';
import { callAgent, Org } from './support/api';
import { button, expectRefused, field, follow, openAs, row, rowAction, section, test } from './support/fixtures';
import { checkLooks } from './support/looks';
import { addClerk } from './support/scenario';

test('a key is granted, held to its budget, flagged and revoked', async ({ page }) => {
  const org = await Org.create();
  const slug = await org.agent('Echo', { kind: 'echo' });
  const { key } = await org.key('Partner', []);
  const dialog = page.getByRole('dialog');
  await openAs(page, org.token, org.page(`agents/${slug}/integrate`));

  await button(page, 'Grant a key').click();
  await field(dialog, 'Monthly budget').fill('0.0015');
  await button(dialog, 'Grant access').click();
  await expect(row(page, 'Keys with access', 'Partner')).toContainText('$0.0015');
  await callAgent(slug, key, 'Within the budget');
  await expect(callAgent(slug, key, 'Over it')).rejects.toThrow('BUDGET_SPENT');

  await field(page, 'Run timeout').fill('soon');
  await button(section(page, 'Limits'), 'Save').click();
  await expectRefused(field(page, 'Run timeout'), /whole number/);

  await follow(page, 'Main', 'API keys');
  await button(dialog, 'Discard changes').click();
  await expect(row(page, 'API keys', 'Partner')).toBeVisible();
  await rowAction(page, 'Partner', 'Deactivate');
  await expect(row(page, 'API keys', 'Partner')).toContainText('Inactive');
  await page.goBack();
  await expect(row(page, 'Keys with access', 'Partner')).toContainText('Inactive');
  await rowAction(page, 'Partner', 'Revoke access');
  await button(dialog, 'Revoke access').click();
  await expect(page.getByText('No key has access yet')).toBeVisible();
  await follow(page, 'Main', 'Audit log');
  await expect(row(page, 'Audit log', 'Grant revoked')).toContainText('Partner on Echo');
});

test('a remote agent keeps its secret through an edit, and has a connection test', async ({ page, outside }) => {
  const org = await Org.create();
  await openAs(page, org.token, org.page('agents/new'));
  await field(page, 'Name').fill('Triage');
  await page.getByRole('radio', { name: 'Remote' }).check();
  await field(page, 'URL').fill(`${outside.url}/remote`);
  await field(page, 'Protocol').selectOption('Simple task');
  await field(page, 'Identity').selectOption('Bearer token');
  await field(page, 'Token').fill('remote-secret');
  await button(page, 'Create agent').click();

  await follow(page, 'Agent', 'Settings');
  await field(page, 'Name').fill('Alert triage');
  // A runtime that has not changed is not sent.
  await page.getByRole('switch', { name: 'Pass its questions' }).press('Space');
  await button(page, 'Save').click();
  await expect(page.getByRole('heading', { level: 1 })).toHaveText('Alert triage');
  expect(await org.call('GET', '/agents')).toMatchObject({
    items: [{ runtime: { questions: false, identity: { has_token: true } } }],
  });

  await button(page, 'Test connection').click();
  await expect(section(page, 'Connection')).toContainText('ready for calls');
  outside.remoteIsUp = false;
  await button(page, 'Test connection').click();
  await expect(section(page, 'Connection')).toContainText('health check fails');
});

test("an A2A agent's card, version, session header and approver are saved", async ({ page, outside }) => {
  const org = await Org.create();
  await openAs(page, org.token, org.page('agents/new'));
  await field(page, 'Name').fill('Hosted');
  await page.getByRole('radio', { name: 'Remote' }).check();
  await field(page, 'URL').fill(`${outside.url}/hosted`);
  await field(page, 'Card address').fill('card');
  await field(page, 'A2A version').selectOption('0.3');
  await field(page, 'Session header').fill('X-Session');
  await field(page, 'Approver').selectOption('The caller');
  await button(page, 'Create agent').click();
  await expectRefused(field(page, 'Card address'), /must be a path/i);
  await field(page, 'Card address').fill('/card');
  await button(page, 'Create agent').click();

  await expect(page.getByRole('heading', { level: 1 })).toHaveText('Hosted');
  expect(await org.list('/agents')).toMatchObject([
    { runtime: { card_url: '/card', protocol_version: '0.3', session_header: 'X-Session', approver: 'caller' } },
  ]);
});

test('an upload shows its progress, and choosing its base for A2A warns', async ({ page, outside }) => {
  const org = await Org.create();
  const { slug } = await addClerk(org, outside);
  await openAs(page, org.token, org.page('knowledge'));
  await button(page, 'New knowledge base').click();
  await field(page, 'Name').fill('Handbook');
  await page.keyboard.press('Enter');

  // The upload waits here, or it would be over before it could be seen.
  const progress = page.getByRole('progressbar', { name: 'Uploading refunds.md' });
  await page.route('**/documents', async (route) => {
    await expect(progress).toBeAttached();
    await route.continue();
  });
  await page
    .locator('input[type=file]')
    .setInputFiles({ name: 'refunds.md', mimeType: 'text/markdown', buffer: Buffer.from('Refunds take five days.') });
  await expect(row(page, 'Documents', 'refunds.md')).toBeVisible();
  await field(page, 'Question').fill('refunds');
  await button(page, 'Search').click();
  await expect(section(page, 'Try a question')).toContainText('Refunds take five days.');

  await page.goto(org.page(`agents/${slug}/integrate`));
  const form = section(page, 'Knowledge and models');
  await field(form, 'Knowledge base').selectOption('Handbook');
  await expect(form).toContainText('Its documents become answerable');
  await field(form, 'Model for A2A calls').fill('small');
  await button(form, 'Save').click();
  await expect(page.getByText('Knowledge and models saved')).toBeVisible();
  expect(await org.call('GET', `/agents/${slug}/a2a`)).toMatchObject({
    model: 'small',
    knowledge_base: expect.any(String),
  });
});

test('an issuer is added, and the token check names the step that fails', async ({ page, outside }) => {
  const org = await Org.create();
  await openAs(page, org.token, org.page('issuers'));
  await page.getByRole('switch', { name: 'Accept tokens' }).press('Space');
  await button(page, 'Add issuer').click();
  await field(page, 'Name').fill('Company');
  await field(page, 'Issuer (iss)').fill(outside.url);
  await field(page, 'JWKS URL').fill(`${outside.url}/keys`);
  await button(page, 'Save changes').click();
  await expectRefused(field(page, 'Audience'), /required, unless “Default audience” is set/);
  await page.keyboard.type('portico');
  await page.keyboard.press('Enter');
  await expect(page.getByText('Changes saved')).toBeVisible();

  async function expectVerdict(aud: string, verdict: string | RegExp) {
    await field(page, 'Token').fill(outside.token({ sub: 'alice', aud }));
    await button(page, 'Check token').click();
    await expect(section(page, 'Check a token')).toContainText(verdict);
  }
  await expectVerdict('another', 'Refused at the audience step');
  await expectVerdict('portico', /it opens nothing.*No agent/);
  await checkLooks(page, 'a token that opens nothing');
  await org.call('PATCH', `/agents/${await org.agent('Echo', { kind: 'echo' })}/a2a`, { allow_jwt: true });
  await expectVerdict('portico', 'This token is accepted');
});

test('activity is filtered by source, and a paused task is cancelled from its page', async ({ page, outside }) => {
  const org = await Org.create();
  const { slug, key } = await addClerk(org, outside);
  await org.call('POST', `/agents/${slug}/chat`, { text: 'Hello' });
  await callAgent(slug, key, 'Refund order 1042');
  await openAs(page, org.token, org.page('activity'));
  await expect(row(page, 'Tasks', 'Hello')).toBeVisible();
  await page.getByRole('radiogroup', { name: 'Source' }).getByText('A2A').click();
  await expect(row(page, 'Tasks', 'Hello')).toBeHidden();
  await expect(row(page, 'Tasks', 'Refund order 1042')).toContainText(/Storefront.*A2A/);

  await row(page, 'Tasks', 'Input required').getByRole('link', { name: 'Refund' }).click();
  await expect(page.getByRole('article')).toContainText('shop/refund');
  await button(page, 'Cancel task').click();
  await button(page.getByRole('dialog'), 'Cancel task').click();
  await expect(section(page, 'Timeline')).toContainText('Canceled');
  await expect(page.getByRole('article')).toContainText('Withdrawn');
  await expect(button(page, 'Approve')).toBeHidden();
  expect(outside.shop.refunds).toEqual([]);
});
