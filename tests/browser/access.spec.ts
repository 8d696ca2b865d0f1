import { expect } from '@playwright/test';
import { answerOf, Api, callAgent, Org, type Task } from './support/api';
import {
  button,
  confirmRowAction,
  copied,
  expectRefused,
  field,
  follow,
  openAs,
  row,
  rowAction,
  save,
  section,
  submit,
  test,
} from './support/fixtures';

test('a key is made, edited, given a budget and revoked, and an expired one is flagged', async ({ page }) => {
  const org = await Org.create();
  const slug = await org.agent('Echo', { kind: 'echo' });
  await org.key('Trial', [slug], { expires_at: new Date(Date.now() + 3000).toISOString() });
  const dialog = page.getByRole('dialog');
  await openAs(page, org.token, org.page('keys'));
  await button(page, 'New key').click();
  await field(dialog, 'Name').fill('Partner');
  await dialog.getByRole('combobox', { name: 'Agents' }).fill('Ec');
  await page.getByRole('option', { name: 'Echo' }).click();
  // Closes the list, and not the dialog.
  await page.keyboard.press('Escape');
  await field(dialog, 'Last day').fill('2020-01-01');
  await button(dialog, 'Create key').click();
  await expectRefused(field(dialog, 'Last day'), /in the future/);
  await field(dialog, 'Last day').fill('2099-01-31');
  await button(dialog, 'Create key').click();
  const key = await copied(dialog, 'API key');
  await submit(page, 'Done');
  expect(await org.list('/keys')).toContainEqual(expect.objectContaining({ expires_at: '2099-01-31T23:59:59Z' }));

  await rowAction(page, 'Partner', 'Edit');
  await field(dialog, 'Name').fill('Reseller');
  await field(dialog, 'Last day').fill('');
  await submit(page, 'Save');
  await expect(row(page, 'API keys', 'Reseller')).toContainText('Never');

  await expect.poll(() => org.list('/keys')).toContainEqual(expect.objectContaining({ status: 'expired' }));
  await page.goto(org.page(`agents/${slug}/integrate`));
  await expect(row(page, 'Keys with access', 'Trial')).toContainText('Expired');
  async function setBudget(dollars: string) {
    await rowAction(page, 'Reseller', 'Set budget');
    await field(dialog, 'Monthly budget').fill(dollars);
    await submit(page, 'Save');
  }
  await setBudget('0.0005');
  await expect(callAgent(slug, key, 'Hello')).rejects.toThrow('BUDGET_SPENT');
  await expect(row(page, 'Keys with access', 'Reseller')).toContainText('$0.0005');
  await setBudget('');
  expect((await callAgent(slug, key, 'Hello')).status.state).toBe('TASK_STATE_COMPLETED');

  await follow(page, 'Main', 'API keys');
  await expect(row(page, 'API keys', 'Trial')).toContainText('Expired');
  await confirmRowAction(page, 'Reseller', 'Revoke');
  await expect(row(page, 'API keys', 'Reseller')).toBeHidden();
  await expect(callAgent(slug, key, 'Hello')).rejects.toThrow(': 401');
});

test('issuers, their allowed agents and provisioned users are edited and removed', async ({ page, outside }) => {
  const org = await Org.create();
  const slug = await org.agent('Echo', { kind: 'echo' });
  await org.call('PATCH', `/agents/${slug}/a2a`, { allow_jwt: true });
  const issuer = { name: 'Company', issuer: outside.url, jwks_url: `${outside.url}/keys`, audience: 'portico' };
  await org.call('PUT', '/channels/a2a', { enabled: true, config: { trusted_issuers: [issuer] } });
  const call = () => callAgent(slug, outside.token({ sub: 'alice', aud: 'portico', act: { sub: 'cron' } }), 'Hello');
  await openAs(page, org.token, org.page('issuers'));

  await button(page, 'Add allowed agent').click();
  const allowed = page.getByRole('group', { name: 'Allowed agent 1' });
  await field(allowed, 'Name').fill('Scheduler');
  await field(allowed, "Actor claim's value").fill('cron');
  await page.getByRole('switch', { name: 'Require provisioning' }).press('Space');
  await save(page, 'Save changes');
  await expect(call()).rejects.toThrow(': 403');
  await button(page, 'Provision a user').click();
  await field(page, 'User').fill('alice');
  await submit(page, 'Provision');
  expect((await call()).status.state).toBe('TASK_STATE_COMPLETED');
  await confirmRowAction(page, 'alice', 'Remove');
  await expect(call()).rejects.toThrow(': 403');

  await field(page.getByRole('group', { name: 'Issuer 1' }), 'Name').fill('Head office');
  await button(page, 'Save changes').click();
  await expectRefused(field(allowed, 'Issuer'), /No trusted issuer has the name "Company"/);
  await button(page, 'Remove allowed agent 1').click();
  await button(page, 'Remove issuer 1').click();
  await page.getByRole('switch', { name: 'Accept tokens' }).press('Space');
  await save(page, 'Save changes');
  expect(await org.call('GET', '/channels/a2a')).toMatchObject({
    enabled: false,
    config: { trusted_issuers: [], allowed_agents: [] },
  });
});

test('coordination routes a key that may use it to the chosen agents', async ({ page, outside }) => {
  const org = await Org.create();
  const echo = await org.agent('Echo', { kind: 'echo' });
  const gate = await org.agent('Reviewer', { kind: 'remote', dialect: 'task', url: `${outside.url}/remote` });
  await openAs(page, org.token, org.page('keys'));
  await button(page, 'New key').click();
  await field(page, 'Name').fill('Planner');
  await page.getByRole('switch', { name: 'Allow coordination' }).press('Space');
  await button(page, 'Create key').click();
  const planner = new Api(await copied(page, 'API key'), '/api/a2a');
  await submit(page, 'Done');
  const [key] = await org.list('/keys');
  for (const slug of [echo, gate]) await org.call('PUT', `/agents/${slug}/grants/${key?.id}`, {});

  await follow(page, 'Main', 'Settings');
  const form = section(page, 'Coordination');
  await field(form, 'Default agent').selectOption('Echo');
  await field(form, 'Gate').selectOption('Reviewer');
  await save(form);
  const message = { role: 'user', parts: [{ kind: 'text', text: 'Review it.' }] };
  const ask = async (metadata: object) =>
    answerOf((await planner.call<{ task: Task }>('POST', '/message', { message, metadata })).task);
  expect(await ask({})).toContain('Review it.');
  expect(await ask({ agentRole: 'GATE' })).toBe('Triaged.');

  await field(form, 'Gate').selectOption('None');
  await save(form);
  expect(await org.call('GET', '/coordination')).toEqual({ default_agent: echo, roles: {} });
});
