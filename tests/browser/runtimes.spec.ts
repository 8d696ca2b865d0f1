import { expect, type Page } from '@playwright/test';
import { Org, platform } from './support/api';
import { button, expectRefused, field, follow, openAs, row, save, section, submit, test } from './support/fixtures';
import { checkLooks } from './support/looks';
import { CODER, offer } from './support/operator';
import { addClerk } from './support/scenario';

async function startAgent(page: Page, name: string, runtime: string) {
  await field(page, 'Name').fill(name);
  await page.getByRole('radio', { name: runtime }).check();
}

async function expectChat(page: Page, answer: string) {
  await follow(page, 'Agent', 'Chat');
  await field(page, 'Message').fill('Hello');
  await page.keyboard.press('Enter');
  await expect(page.getByRole('log')).toContainText(answer);
}

test("agents run on the operator's program and backend, and say when those are withdrawn", async ({
  page,
  outside,
}) => {
  const org = await Org.create();
  await offer(org, { coder: CODER }, { triage: { dialect: 'task', url: `${outside.url}/remote` } });
  await openAs(page, org.token, org.page('agents/new'));
  await startAgent(page, 'Fixer', 'Coding agent');
  await button(page, 'Create agent').click();
  await expectRefused(field(page, 'Program'), /Choose one/);
  await field(page, 'Program').selectOption('coder');
  await button(page, 'Create agent').click();
  await expectChat(page, 'Patched.');

  await page.goto(org.page('agents/new'));
  await startAgent(page, 'Sorter', 'Remote');
  await field(page, 'Reached by').selectOption('backend');
  await field(page, 'Backend').selectOption('triage');
  await button(page, 'Create agent').click();
  await expectChat(page, 'Triaged.');
  await follow(page, 'Agent', 'Guardrails');
  await expect(page.getByText('Rules are not enforced on a remote agent')).toBeVisible();
  const agents = await org.list<{ slug: string; name: string }>('/agents');
  expect(agents.sort((a, b) => a.name.localeCompare(b.name))).toMatchObject([
    { runtime: { kind: 'acp', command: 'coder' } },
    { runtime: { kind: 'remote', backend: 'triage' } },
  ]);

  await offer(org, {}, {});
  await follow(page, 'Agent', 'Settings');
  await expect(field(page, 'Backend').locator(':checked')).toHaveText('triage (no longer offered)');
  await page.goto(org.page(`agents/${agents[0]?.slug}/settings`));
  await expect(field(page, 'Program').locator(':checked')).toHaveText('coder (no longer offered)');
  await field(page, 'Name').fill('Old fixer');
  await save(page);
  await expect(page.getByRole('heading', { level: 1 })).toHaveText('Old fixer');
});

test('a platform admin points an agent at a service, and its owner can still edit it', async ({ page, outside }) => {
  const org = await Org.create();
  const port = new URL(outside.url).port;
  await org.call('PATCH', '', { support_access_until: '2999-01-01T00:00:00Z' });
  await openAs(page, platform.token, org.page('agents/new'));
  await startAgent(page, 'Analyst', 'Remote');
  await field(page, 'Reached by').selectOption('Service name');
  await field(page, 'Service name').fill('security_analyst');
  await field(page, 'Protocol').selectOption('Simple task');
  await button(page, 'Create agent').click();
  await expectRefused(field(page, 'Port'), /Enter a port/);
  await page.keyboard.type(port);
  await button(page, 'Add header').click();
  await field(page, 'Header').fill('X-Team');
  await page.getByRole('switch', { name: 'Secret' }).press('Space');
  await field(page, 'Value').fill('blue');
  await checkLooks(page, 'a service agent');
  await button(page, 'Create agent').click();
  await expect(page.getByRole('heading', { level: 1 })).toHaveText('Analyst');

  await openAs(page, org.token, page.url());
  await follow(page, 'Agent', 'Settings');
  await field(page, 'Name').fill('Security analyst');
  await page.getByRole('switch', { name: 'Pass its questions' }).press('Space');
  await save(page);
  expect(await org.list('/agents')).toMatchObject([
    {
      name: 'Security analyst',
      runtime: { questions: false, service: { name: 'security_analyst', port: Number(port) } },
    },
  ]);
  await expectChat(page, 'Triaged.');
  expect(outside.headers['/task']).toMatchObject({ 'x-team': 'blue' });
});

test("a model agent's settings, rules and limits are edited, and the agent is deleted", async ({ page, outside }) => {
  const org = await Org.create();
  const { slug } = await addClerk(org, outside);
  const helper = await org.agent('Helper', { kind: 'echo' });
  await openAs(page, org.token, org.page(`agents/${slug}/settings`));
  await field(page, 'Instructions').fill('Be brief.');
  await page.getByRole('combobox', { name: 'Tags' }).fill('orders');
  await page.keyboard.press('Enter');
  await page.getByRole('combobox', { name: 'Sub-agents' }).fill('Hel');
  await page.getByRole('option', { name: 'Helper' }).click();
  await page.keyboard.press('Escape');
  await field(page, 'Output tokens in a step').fill('2000');
  await field(page, 'Output schema').fill('{"type": 7}');
  await button(page, 'Save').click();
  await expectRefused(field(page, 'Output schema'), /not a usable JSON Schema/);
  await field(page, 'Output schema').fill('{"type": "object"}');
  await save(page);

  await follow(page, 'Agent', 'Guardrails');
  await button(page, 'Add rule').click();
  const rule = page.getByRole('group', { name: 'Rule 2' });
  await rule.getByRole('combobox', { name: 'Tool' }).fill('shop/*');
  await field(rule, 'Action').selectOption('Deny');
  await button(page, 'Move rule 2 up').click();
  await save(page, 'Save rules');
  expect(await org.call('GET', `/agents/${slug}`)).toMatchObject({
    tags: ['orders'],
    runtime: {
      instructions: 'Be brief.',
      sub_agents: [helper],
      max_output_tokens: 2000,
      output_schema: { type: 'object' },
    },
    guardrails: [{ tool: 'shop/*', action: 'deny' }, { tool: 'shop/refund' }],
  });

  await follow(page, 'Agent', 'Integrate');
  await field(page, 'Requests a minute').fill('1200');
  await field(page, 'Run timeout').fill('90');
  await field(page, 'Run timeout: unit').selectOption('seconds');
  await page.getByRole('switch', { name: 'Accept tokens' }).press('Space');
  await save(section(page, 'Limits'));
  await page.getByRole('switch', { name: 'Expose over A2A' }).press('Space');
  await expect(page.getByText('A2A off')).toBeVisible();
  expect(await org.call('GET', `/agents/${slug}/a2a`)).toMatchObject({
    enabled: false,
    rate_limit: 1200,
    run_timeout: '90s',
    allow_jwt: true,
  });

  await follow(page, 'Agent', 'Settings');
  await button(page, 'Delete agent').click();
  await submit(page, 'Delete agent');
  await expect(row(page, 'Agents', 'Helper')).toBeVisible();
  await expect(row(page, 'Agents', 'Support desk')).toBeHidden();
  expect(await org.list('/agents')).toMatchObject([{ slug: helper }]);
});
