import { expect } from '@playwright/test';
import { answerOf, Api, callAgent, Org } from './support/api';
import { outputOf, run } from './support/examples';
import {
  button,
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
import { callTool } from './support/host';
import { checkLooks } from './support/looks';
import { MARKUP } from './support/shop';

const QUESTION = 'What can you do?';

const sdkOutput = (code: string, key: string) => outputOf([process.env.INTEROP_PYTHON ?? '', '-c'], code, key);

test('each door is switched on and called with its example, and is a source of its own', async ({ page }) => {
  const org = await Org.create();
  const slug = await org.agent('Echo', { kind: 'echo' });
  const { key } = await org.key('Partner', [slug]);
  await org.key('Another', [slug]);
  const toggle = (name: string) => page.getByRole('switch', { name }).press('Space');
  await openAs(page, org.token, org.page(`agents/${slug}/integrate`));

  await expect(section(page, 'Expose over MCP')).toContainText('While this is off');
  await toggle('Expose over MCP');
  const mcp = await copied(page, 'MCP SDK example');
  await toggle("Expose over OpenAI's API");
  const openai = await copied(page, 'OpenAI SDK example');
  await field(page, 'Key for the example').selectOption('Partner');
  const oauth = await copied(page, 'OAuth example');
  await page.getByRole('tab', { name: 'Host configuration' }).click();
  const configuration = (await copied(page, 'Host configuration example')).replace('YOUR_KEY', key);
  const { mcpServers } = JSON.parse(configuration) as {
    mcpServers: Record<string, { url: string; headers: HeadersInit }>;
  };
  const { url = '', headers } = mcpServers[slug] ?? {};
  const answers = await Promise.all([
    sdkOutput(mcp, key),
    sdkOutput(openai, key),
    run(['sh', '-c'], oauth, key).then(answerOf),
    callTool(url, { requestInit: { headers } }, slug, QUESTION).then(JSON.stringify),
  ]);
  expect(answers).toEqual(Array(4).fill(expect.stringContaining(QUESTION)));
  await checkLooks(page, 'every door');

  await toggle("Share the caller's identity");
  await save(section(page, 'Limits'));
  const settings = { mcp: true, openai: true, share_caller_identity: true };
  expect(await org.call('GET', `/agents/${slug}/a2a`)).toMatchObject(settings);

  const said = (role: string, content: string) => ({ role, content });
  const messages = [said('system', MARKUP), said('user', 'Tea?'), said('assistant', '**Green**'), said('user', 'More')];
  await new Api(key).call('POST', '/openai/chat/completions', { model: slug, messages });
  await toggle('Expose over A2A');
  await expect(section(page, 'Expose over MCP')).toContainText('It answers nobody until Expose over A2A is on too');
  await expect(section(page, 'Call with OAuth')).toContainText('No token opens this agent');

  // Nothing but the switches has changed since the first revision, and a restore leaves those alone.
  await follow(page, 'Agent', 'Revisions');
  await rowAction(page, 'revision 1', 'Restore');
  await expect(page.getByRole('dialog')).toContainText('There is no difference');
  await submit(page, 'Cancel');

  await follow(page, 'Agent', 'Usage');
  for (const [source, runs] of Object.entries({ A2A: '1', MCP: '2', OpenAI: '2' }))
    await expect(row(page, 'Usage by source', source).getByRole('cell').nth(1)).toHaveText(runs);
  await follow(page, 'Agent', 'Activity');
  await page.getByRole('radiogroup', { name: 'Source' }).getByText('OpenAI').click();
  await expect(row(page, 'Tasks', 'Partner')).toHaveCount(2);
  await page.getByRole('link', { name: 'More', exact: true }).click();
  await page.getByText('1 earlier turn').click();
  await expect(section(page, 'Earlier messages')).toContainText(MARKUP);
  await expect(section(page, 'Earlier messages')).toContainText('Caller:Tea?Agent:**Green**');
  await checkLooks(page, 'earlier messages');
});

test('a partner is held to a scope, some agents and a budget, and its spend is shown', async ({ page, outside }) => {
  const org = await Org.create();
  const [open, closed] = [await org.agent('Echo', { kind: 'echo' }), await org.agent('Private', { kind: 'echo' })];
  for (const slug of [open, closed]) await org.call('PATCH', `/agents/${slug}/a2a`, { allow_jwt: true });
  const trusted_issuers = [{ name: 'Company', issuer: outside.url, jwks_url: `${outside.url}/keys`, audience: 'app' }];
  const allowed_agents = [{ name: 'Scheduler', actor_sub: 'cron', issuer: 'Company' }];
  await org.call('PUT', '/channels/a2a', { enabled: true, config: { trusted_issuers, allowed_agents } });
  const call = (slug: string, scope: string) =>
    callAgent(slug, outside.token({ sub: 'alice', client_id: 'app', scope, act: { sub: 'cron' } }), 'Hello');
  await openAs(page, org.token, org.page('issuers'));

  await field(page, 'Audience claim').fill('client_id');
  await field(page, 'Required scope').fill('agents');
  await page.getByRole('switch', { name: 'Only some agents' }).press('Space');
  await page.getByRole('combobox', { name: 'Agents' }).fill('Ec');
  await page.getByRole('option', { name: 'Echo' }).click();
  await page.keyboard.press('Escape');
  const budget = field(page, 'Monthly budget');
  await budget.fill('ten');
  await button(page, 'Save changes').click();
  await expectRefused(budget, /amount in dollars/);
  await budget.fill('2.5');
  await save(page, 'Save changes');
  expect(await org.call('GET', '/channels/a2a')).toMatchObject({
    config: { allowed_agents: [{ agents: [open], monthly_budget_micros: 2_500_000 }] },
  });
  await call(open, 'agents');
  await expect(call(open, 'other')).rejects.toThrow(/: 40[13]/);
  await expect(call(closed, 'agents')).rejects.toThrow(': 404');
  await page.reload();
  await expect(budget).toHaveAccessibleDescription('$0.001 spent this UTC month.');
  await checkLooks(page, 'a partner');
});
