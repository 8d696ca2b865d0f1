import { expect } from '@playwright/test';
import { callAgent, Org, PORTICO } from './support/api';
import { button, expectRefused, field, follow, openAs, row, section, submit, test } from './support/fixtures';
import { checkLooks } from './support/looks';
import { addClerk } from './support/scenario';
import { MARKUP } from './support/shop';

test('a task is found by its ids and by filters, and its failure is counted', async ({ page, outside }) => {
  const org = await Org.create();
  const models = { name: 'Models', kind: 'openai', base_url: `${outside.url}/v1` };
  const model = { kind: 'llm', provider: (await org.call('POST', '/providers', models)).id };
  const echo = await org.agent('Echo', { kind: 'echo' });
  const lead = await org.agent('Lead', { ...model, model: 'large', sub_agents: [echo] });
  const writer = await org.agent('Writer', { ...model, model: 'wordy' });
  await org.call('PATCH', `/agents/${writer}/a2a`, { rate_limit: 1 });
  const [partner, shop] = [await org.key('Partner', [lead]), await org.key('Shop', [writer])];
  await callAgent(writer, shop.key, 'Write an essay');
  await expect(callAgent(writer, shop.key, 'Write another')).rejects.toThrow('429');
  const message = { messageId: MARKUP, role: 'ROLE_USER', parts: [{ text: 'Delegate this' }] };
  const reply = await fetch(`${PORTICO}/api/v1/a2a/agents/${lead}`, {
    method: 'POST',
    headers: { Authorization: `Bearer ${partner.key}`, 'Content-Type': 'application/json', 'X-Request-Id': 'order-77' },
    body: JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'SendMessage', params: { message } }),
  });
  expect(await reply.text()).toContain('TASK_STATE_COMPLETED');

  await openAs(page, org.token, org.page());
  const runs = section(page, 'Runs over time');
  await expect(runs).toContainText(/Ran without failing2Failed1Refused1/);
  await expect(section(page, 'Latency')).toContainText(/95th percentile[\d.]+\sm?s/);
  await page.goto(org.page(`agents/${writer}/usage`));
  await expect(runs).toContainText(/Ran without failing0Failed1Refused1/);

  await follow(page, 'Main', 'Activity');
  const titles = page.getByRole('table', { name: 'Tasks' }).locator('td:first-child a');
  await field(page, 'Reason').selectOption('Output limit');
  await field(page, 'Period').selectOption('Last 7 days');
  await page.reload();
  await expect(titles).toHaveText([/Write an essay/]);
  await expect(row(page, 'Tasks', 'essay')).toContainText(/FailedOutput limit.*\sm?s\$0\.\d+/);
  await field(page, 'From (UTC)').fill('2020-01-01');
  await field(page, 'To (UTC)').fill('2020-01-02');
  await button(page, 'Clear filters').click();
  await expect(titles).toHaveCount(3);
  await field(page, 'Caller').selectOption('Shop · API key');
  await expect(titles).toHaveText([/Write an essay/]);
  await field(page, 'Search').pressSequentially('order-77');
  await expect(page.getByText('An ID must be whole')).toBeVisible();
  await field(page, 'Caller').selectOption('All callers');
  await expect(titles).toHaveText([/Delegate this/]);
  await expect(page).toHaveURL(/\?q=order-77$/);

  await titles.click();
  const turn = page.getByRole('group', { name: 'Turn 1' });
  await expect(turn).toContainText(/Ended after[\d.]+\sm?s/);
  await expect(turn.locator('pre')).toHaveText([MARKUP, reply.headers.get('Request-Id') ?? '', 'order-77']);
  await checkLooks(page, 'a task with a sub-agent');
  await expect(section(page, 'Timeline')).toContainText(
    /Echo \(sub-agent\).*Tool result, [\d.]+\sm?s after its call\+/s,
  );
  await row(page, 'Sub-agent tasks', 'Echo').getByRole('link', { name: 'Count the jars' }).click();
  await expect(page.getByRole('link', { name: 'The parent task' })).toBeVisible();
});

test('each row has its own message, and costs share one precision', async ({ page, outside }) => {
  const org = await Org.create();
  const { slug } = await addClerk(org, outside);
  const { conversation_id } = await org.call<{ conversation_id: string }>('POST', `/agents/${slug}/chat`, {
    text: 'Hello',
  });
  await org.call('POST', `/agents/${slug}/chat`, { text: 'Is tea in stock?', conversation_id });
  await org.call('DELETE', `/agents/${slug}`);

  await openAs(page, org.token, org.page('activity'));
  const table = page.getByRole('table');
  await expect(table.locator('td:first-child a')).toHaveText(['Is tea in stock?', 'Hello']);
  await expect(table.locator(`td[data-label="Portico's charge"]`)).toHaveText(['$0.0011', '$0.0010']);
  await expect(table.locator('td[data-label=Agent]')).toHaveText(['Support desk', 'Support desk']);
});

test('a task shows its approvals and deliveries, and they and its charges lead back', async ({ page, outside }) => {
  const org = await Org.create();
  const { slug, key } = await addClerk(org, outside);
  const push = { taskPushNotificationConfig: { url: `${outside.url}/webhook` } };
  const task = await callAgent(slug, key, 'Refund order 1042', push);
  const expectTask = () => expect(page).toHaveURL(new RegExp(`activity/tasks/${task.id}$`));

  await openAs(page, org.token, org.page('billing'));
  await row(page, 'Ledger', 'Charge').getByRole('link').click();
  await expectTask();
  await button(section(page, 'Approvals'), 'Approve').click();
  await expect(section(page, 'Approvals').getByRole('article')).toContainText(/Approved.*@example\.com/);
  await page.reload();
  await expect(row(page, 'Approvals', 'shop/refund')).toContainText(/Approved.*@example\.com/);
  await callAgent(slug, key, 'Refund order 1042');
  await expect(row(page, 'Webhook deliveries', 'Task completed')).toContainText('Delivered');
  await checkLooks(page, 'a task with an approval');

  await follow(page, 'Main', 'Audit log');
  await button(page, 'Approval approved').click();
  await page.getByRole('link', { name: 'Open it' }).click();
  await expectTask();

  await follow(page, 'Main', 'Settings');
  const deliveries = section(page, 'Webhook deliveries');
  await field(deliveries, 'Status').selectOption('Failed');
  await page.reload();
  await expect(deliveries).toContainText('No deliveries match');
  await field(deliveries, 'Status').selectOption('Delivered');
  await row(page, 'Webhook deliveries', 'Task completed').getByRole('link', { name: 'Its task' }).click();
  await expectTask();
});

test('an approval that never ran says so, and outlasts its caller and conversation', async ({ page, outside }) => {
  const org = await Org.create();
  const { slug, key } = await addClerk(org, outside);
  const task = await callAgent(slug, key, 'Refund order 1042');
  const [approval] = await org.list('/approvals');
  await org.call('POST', `/approvals/${approval?.id}/decision`, { approved: true });
  const [main, dialog] = [page.getByRole('main'), page.getByRole('dialog')];
  async function openApproval() {
    await page.goto(org.page('guardrails/history'));
    await button(row(page, 'Approval requests', 'Approved, but never ran'), 'shop/refund').click();
  }

  await openAs(page, org.token, org.page(`activity/tasks/${task.id}`));
  await button(page, 'Erase this caller').click();
  await expect(dialog).toContainText(/Erase Storefront\?.*cannot be undone.*charges stay/);
  await checkLooks(page, 'erasing a caller');
  await submit(page, 'Erase this caller');
  await expect(main).toContainText('What was said in this task has been erased');
  await expect(main).not.toContainText(/order 1042|Storefront/);

  await openApproval();
  await expect(dialog).toContainText('Its arguments have been erased');
  await checkLooks(page, 'an erased approval');
  await dialog.getByRole('link', { name: 'See what led to it' }).click();
  await page.getByRole('link', { name: 'Read the transcript' }).click();
  await expect(section(page, 'Transcript')).toContainText('What was said in this turn has been erased');
  await expect(button(page, 'Erase this caller')).toBeVisible();
  await button(page, 'Delete').click();
  await submit(page, 'Delete');

  await openApproval();
  await expect(dialog).toContainText('Its conversation was deleted');
  await expect(dialog.getByRole('link')).toHaveCount(0);
  await page.goto(org.page('audit'));
  await expect(button(page, 'Caller erased')).toBeVisible();
  expect(outside.shop.refunds).toEqual([]);
});

test('content retention asks first, erases a chat, and is lifted', async ({ page }) => {
  const org = await Org.create();
  const slug = await org.agent('Echo', { kind: 'echo' });
  const chat = await org.call<{ conversation_id: string }>('POST', `/agents/${slug}/chat`, { text: 'A secret' });
  const stored = async () => (await org.call<{ content_retention: string | null }>('GET', '')).content_retention;
  async function choose(days: string) {
    await page.getByRole('radio', { name: 'Erase after a time' }).check();
    await field(page, 'Erase after').fill(days);
    await button(page, 'Save retention').click();
  }

  await openAs(page, org.token, org.page('settings'));
  await choose('0');
  await expectRefused(field(page, 'Erase after'), /1 or more/);
  await choose('1.5');
  await expectRefused(field(page, 'Erase after'), /whole number/);
  await choose('30');
  await expect(page.getByRole('dialog')).toBeVisible();
  await org.call('PATCH', '', { name: 'Acme Europe' });
  await button(page, 'Erase older content').click();
  await expect(page.getByRole('dialog')).toContainText('someone else has just changed this');
  await expect(page.getByRole('dialog')).toContainText('more than 30 days ago is erased at once');
  await submit(page, 'Cancel');
  await expect(page.getByRole('radio', { name: 'Keep for ever' })).toBeChecked();
  expect(await stored()).toBeNull();
  await choose('3');
  await submit(page, 'Erase older content');
  await expect(field(page, 'Erase after')).toHaveValue('3');
  expect(await stored()).toBe('72h');

  await org.call('PATCH', '', { content_retention: '1s' });
  await expect.poll(() => org.list('/tasks')).toMatchObject([{ erased: true }]);
  await page.goto(org.page(`agents/${slug}/chat?conversation=${chat.conversation_id}`));
  await expect(page.getByRole('log')).toContainText('What was said in this turn has been erased');

  await follow(page, 'Main', 'Settings');
  await expect(field(page, 'Erase after')).toHaveValue('1');
  await page.getByRole('radio', { name: 'Keep for ever' }).check();
  await button(page, 'Save retention').click();
  await expect.poll(stored).toBeNull();
  await follow(page, 'Main', 'Audit log');
  await expect(row(page, 'Audit log', 'retention')).toContainText(['Keep for ever', '1 second', 'after 3 days']);
});
