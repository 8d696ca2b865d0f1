import { expect, type Locator, type Page } from '@playwright/test';
import { callAgent, Org, platform, PORTICO as PORTICO_URL } from './support/api';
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
  test,
} from './support/fixtures';
import { checkLooks } from './support/looks';
import { checkOut, exportedRows } from './support/money';
import { addClerk } from './support/scenario';

// The month, worked out from the docs' rules and the scripted model's counts. Nothing here is read from Portico.

/** Micro-dollars for a million tokens. */
interface Rates {
  input: number;
  cached: number;
  output: number;
}

const PORTICO = { run: 2003, tool: 107, input: 510_000, cached: 53_000, output: 1_700_000 };
const THINKER = { input: 1_005_000_000, cached: 100_000_001, output: 70_000_000_007 };
const SPARE = { input: 330_000, cached: 330_000, output: 1_100_000 };

/** Each request has 120 tokens in and 30 out. A turn is rounded up once. */
const tokens = ({ input, cached, output }: Rates, requests: number, cachedTokens: number) =>
  Math.ceil((requests * ((120 - cachedTokens) * input + cachedTokens * cached + 30 * output)) / 1e6);

const LEAD = { charge: PORTICO.run + PORTICO.tool + tokens(PORTICO, 2, 100), model: tokens(THINKER, 2, 100) };
const SUB_AGENT = { charge: PORTICO.run + tokens(PORTICO, 1, 100), model: tokens(THINKER, 1, 100) };
const FALLBACK = { charge: PORTICO.run + tokens(PORTICO, 1, 0), model: tokens(SPARE, 1, 0) };
const UNPRICED = { charge: FALLBACK.charge, model: 0 };

type Costs = typeof LEAD;

const plus = (a: Costs, b: Costs) => ({ charge: a.charge + b.charge, model: a.model + b.model });

const RED = plus(LEAD, SUB_AGENT);
const BLUE = plus(FALLBACK, UNPRICED);
const MONTH = plus(RED, BLUE);
const [STARTER, TOP_UP, REFUND] = [5_000_000, 20_000_000, 7_510_000];
const CLOSING = STARTER - MONTH.charge + TOP_UP - REFUND;

const dollars = (micros: number) => `${Math.floor(micros / 1e6)}.${String(micros % 1e6).padStart(6, '0')}`;
const exact = (micros: number) => `${micros < 0 ? '-' : ''}$${dollars(Math.abs(micros))}`;

/** The amounts inside something, as hovering over them shows them. */
async function expectAmounts(scope: Locator, ...micros: number[]) {
  const titles = () => scope.locator('[title^="$"]').evaluateAll((all) => all.map((one) => one.getAttribute('title')));
  await expect.poll(titles).toEqual(micros.map(exact));
}

const total = (rows: Record<string, string>[], column: string) =>
  rows.reduce((sum, each) => sum + Number(each[column]), 0);

async function addLabel(page: Page, name: string, value: string) {
  await button(page, 'Add label').click();
  await field(page, 'Label name').fill(name);
  await field(page, 'Label value').fill(value);
}

test('a worked month agrees to the micro-dollar on every page and in every export', async ({ page, outside }) => {
  const org = await Org.create('Worked Month');
  await platform.call('PUT', `/orgs/${org.id}/prices`, {
    run_micros: PORTICO.run,
    tool_call_micros: PORTICO.tool,
    default_model: {
      input_micros_per_mtok: PORTICO.input,
      cached_input_micros_per_mtok: PORTICO.cached,
      output_micros_per_mtok: PORTICO.output,
    },
  });
  const { id: provider } = await org.call('POST', '/providers', {
    name: 'Models',
    kind: 'openai',
    base_url: `${outside.url}/v1`,
    prices: {
      down: { input_micros_per_mtok: 9_000_000, output_micros_per_mtok: 9_000_000 },
      spare: { input_micros_per_mtok: SPARE.input, output_micros_per_mtok: SPARE.output },
    },
  });
  const agent = (name: string, model: string, rest?: object) =>
    org.agent(name, { kind: 'llm', provider, model, ...rest });
  const lead = await agent('Lead', 'thinker', { sub_agents: [await agent('Echo counter', 'thinker')] });
  const backup = await agent('Backup', 'down', { fallbacks: [{ provider, model: 'spare' }] });
  const homemade = await agent('Homemade', 'large');
  const red = await org.key('Red app', [lead]);
  const blue = await org.key('Blue app', [backup, homemade], { labels: { team: 'blue' } });
  const main = page.getByRole('main');

  await test.step('an owner sets prices and labels', async () => {
    await openAs(page, org.token, org.page('providers'));
    await rowAction(page, 'Models', 'Set prices');
    await button(page, 'Add model').click();
    const model = page.getByRole('group', { name: 'Model 3' });
    await field(model, 'Model name').fill('thinker');
    await field(model, 'A million input tokens').fill(dollars(THINKER.input));
    await field(model, 'A million cached tokens').fill(dollars(THINKER.cached));
    await field(model, 'A million output tokens').fill(dollars(THINKER.output));
    await checkLooks(page, 'provider prices');
    await submit(page, 'Save prices');
    expect(await org.call('GET', `/providers/${provider}`)).toMatchObject({
      prices: { thinker: { cached_input_micros_per_mtok: THINKER.cached, output_micros_per_mtok: THINKER.output } },
    });

    await follow(page, 'Main', 'API keys');
    await rowAction(page, 'Red app', 'Edit');
    await addLabel(page, 'the team', 'red');
    await button(page, 'Save').click();
    await expectRefused(field(page, 'Label name'), /the team/);
    await field(page, 'Label name').fill('team');
    await submit(page, 'Save');
    await expect(row(page, 'API keys', 'Red app')).toContainText('team: red');

    await page.goto(org.page(`agents/${backup}/settings`));
    await addLabel(page, 'product', '<b>desk</b>');
    await save(section(page, 'Agent'));
  });

  const task = await callAgent(lead, red.key, 'Please delegate', undefined, { 'portico/user': 'alice' });
  await callAgent(backup, blue.key, 'Hello', undefined, { 'portico/user': 'bob' });
  await callAgent(homemade, blue.key, 'Hello');

  await test.step("a task's cost is a tree", async () => {
    await page.goto(org.page(`activity/tasks/${task.id}`));
    await expectAmounts(row(page, 'Cost', 'Lead'), RED.charge, RED.model);
    await expectAmounts(row(page, 'Cost', "Sub-agent's total"), SUB_AGENT.charge, SUB_AGENT.model);
    await expectAmounts(row(page, 'Cost', 'Model thinker'), LEAD.model, SUB_AGENT.model);
    await expectAmounts(row(page, 'Cost', 'Tool Echo counter (sub-agent)'), PORTICO.tool);
    await expect(row(page, 'Cost', '2 requests')).toContainText('240 in (200 cached), 60 out (40 reasoning)');
    await expect(page.getByRole('definition').filter({ hasText: /^alice$|team: red/ })).toHaveCount(2);
    await checkLooks(page, 'cost tree');
  });

  await test.step('caps are set, and hold', async () => {
    await page.goto(org.page(`agents/${lead}/integrate`));
    await rowAction(page, 'Red app', 'Set budget');
    await field(page, 'Monthly model budget').fill(dollars(Math.floor(RED.model / 0.855)));
    await submit(page, 'Save');
    await expectAmounts(row(page, 'Keys with access', 'Red app'), RED.charge, Math.floor(RED.model / 0.855), RED.model);
    await org.call('PUT', `/agents/${backup}/grants/${blue.id}`, { monthly_budget_micros: FALLBACK.charge });

    await page.goto(org.page(`agents/${homemade}/integrate`));
    await expect(row(page, 'Keys with access', 'Blue app')).toBeVisible();
    await field(page, 'Cost of a task').fill('1.005');
    await save(section(page, 'Limits'));
    expect(await org.call('GET', `/agents/${homemade}/a2a`)).toMatchObject({ max_task_cost_micros: 1_005_000 });
    await expect(callAgent(homemade, blue.key, 'Hello')).rejects.toThrow('UNPRICED_MODEL');
    await field(page, 'Cost of a task').fill('');
    await save(section(page, 'Limits'));
    expect(await org.call('GET', `/agents/${homemade}/a2a`)).toMatchObject({ max_task_cost_micros: null });
  });

  await test.step('finance pays, is refunded, and reconciles', async () => {
    await openAs(page, await org.join('finance'), org.page('billing/budgets'));
    await expect(row(page, 'Budgets', 'Red app')).toContainText('Model cost85%80% reached');
    await expectAmounts(row(page, 'Budgets', 'Red app').locator('[data-label=Spent]'), RED.model);
    await expect(row(page, 'Budgets', 'Blue app')).toContainText("Portico's charge100%Used up");
    await checkLooks(page, 'budgets');

    const refund = await checkOut(page, '20', 'Pay');
    await expect(main).toContainText('Your payment of $20.00 has been added');
    await expectAmounts(page.getByRole('definition').first(), CLOSING + REFUND);
    await refund(REFUND / 10_000);
    await page.reload();
    await expect(row(page, 'Ledger', 'Correction').locator('[data-numeric]')).toHaveText([
      exact(-REFUND),
      exact(CLOSING),
    ]);
    await checkLooks(page, 'ledger');
    expect(total(await exportedRows(page, 'CSV'), 'amount_micros')).toBe(CLOSING);
    await field(page, 'To (UTC)').fill('2020-12-31');
    await expect(main).toContainText('No entries');
    expect(await exportedRows(page, 'CSV')).toEqual([]);

    await follow(page, 'Billing', 'By day');
    await expect(page.locator('td[data-label="Closing balance"]').first()).toHaveText(exact(CLOSING));
    expect(total(await exportedRows(page, 'CSV'), 'spend_micros')).toBe(MONTH.charge);
    await checkLooks(page, 'ledger by day');

    await follow(page, 'Billing', 'Statements');
    const statement = [0, STARTER + TOP_UP, -REFUND, -MONTH.charge, CLOSING];
    await expect(page.getByRole('table', { name: 'Statement' }).locator('td[data-numeric]')).toHaveText(
      statement.map(exact),
    );
    expect((await exportedRows(page, 'Statement')).at(-1)).toMatchObject({
      line: 'closing_balance',
      balance_micros: String(CLOSING),
    });
  });

  await test.step('finance charges back by team', async () => {
    await org.call('DELETE', `/agents/${homemade}`);
    await org.call('DELETE', `/keys/${blue.id}`);
    await follow(page, 'Main', 'Home');
    await expectAmounts(page.getByRole('definition'), CLOSING, MONTH.charge, MONTH.model);
    await follow(page, 'Main', 'Usage');
    await expectAmounts(page.getByRole('definition'), MONTH.charge, MONTH.model);
    await expect(main).toContainText('The model cost leaves out 1 run');
    await expect(main).toContainText('300 cached, 60 reasoning');
    await expect(row(page, 'Usage by agent', 'Homemade')).toHaveText(/^Homemade Deleted.*Unpriced$/);
    await expect(row(page, 'Usage by caller', 'Blue app')).toContainText('Revoked');

    await field(page, 'Group by').selectOption('label:product');
    await expectAmounts(row(page, 'Usage by label product', '<b>desk</b>'), FALLBACK.charge, FALLBACK.model);
    await field(page, 'Group by').selectOption('label:team');
    await expectAmounts(
      page.getByRole('table', { name: 'Usage by label team' }),
      RED.charge,
      RED.model,
      BLUE.charge,
      BLUE.model,
    );
    await checkLooks(page, 'usage by team');
    const csv = await exportedRows(page, 'CSV');
    for (const [team, { charge, model }] of Object.entries({ red: RED, blue: BLUE })) {
      const rows = csv.filter((each) => each['label:team'] === team);
      expect([total(rows, 'cost_micros'), total(rows, 'provider_cost_micros')]).toEqual([charge, model]);
    }

    await field(page, 'Label').selectOption({ label: 'team: blue' });
    await expectAmounts(page.getByRole('definition'), BLUE.charge, BLUE.model);
    expect(Math.round(total(await exportedRows(page, 'FOCUS'), 'BilledCost') * 1e6)).toBe(BLUE.charge);
    await field(page, 'End user').fill('bob');
    await page.keyboard.press('Enter');
    await expectAmounts(page.getByRole('definition'), FALLBACK.charge, FALLBACK.model);
    expect(total(await exportedRows(page, 'CSV'), 'provider_cost_micros')).toBe(FALLBACK.model);
  });

  await test.step('an erased end user keeps their cost, and the log has it all', async () => {
    await openAs(page, org.token, org.page('usage?group=user'));
    await rowAction(page, 'alice', 'Erase');
    await submit(page, 'Erase');
    // On a busy server, the erasure ends after its answer.
    await expect.poll(() => org.list('/usage?user=Erased')).toMatchObject([{ runs: 2 }]);
    await page.reload();
    await expectAmounts(row(page, 'Usage by end user', 'Erased'), RED.charge, RED.model);
    await follow(page, 'Main', 'Audit log');
    await expect(row(page, 'Audit log', 'End user erased')).toBeVisible();
    await expect(row(page, 'Audit log', 'Top-up taken back')).toContainText('$7.51');
    await expect(row(page, 'Audit log', 'Key updated')).toContainText('Labels · team: None → red');
    await checkLooks(page, 'audit of money');
  });
});

test("a remote agent's tokens are marked as its own word, and never as free", async ({ page, outside }) => {
  const backend = await addClerk(await Org.create(), outside);
  const org = await Org.create();
  const url = `${PORTICO_URL}/api/v1/a2a/agents/${backend.slug}`;
  const front = await org.agent('Front', { kind: 'remote', url, identity: { token: backend.key } });
  const task = await callAgent(front, (await org.key('Partner', [front])).key, 'Hello');

  await openAs(page, org.token, org.page('usage'));
  await expect(page.getByRole('main')).toContainText('The tokens of 1 run are self-reported');
  await expect(row(page, 'Usage by agent', 'Front')).toHaveText(/1\sself-reported.*Unpriced$/);
  await page.goto(org.page(`activity/tasks/${task.id}`));
  await expect(row(page, 'Cost', 'Self-reported')).toContainText('120 in, 30 outUnpriced');
  await expect(row(page, 'Charges', 'Turn 1')).toContainText('Tokens self-reported');
});
