import { expect, type Page } from '@playwright/test';
import { Org, uniqueEmail } from './support/api';
import { cutNextAnswer, say } from './support/chat';
import { button, field, openAs, submit, test } from './support/fixtures';
import { checkLooks } from './support/looks';
import { GREETING } from './support/model';
import type { Outside } from './support/outside';
import { addClerk } from './support/scenario';

/** A member's chat. The organization's own calls are the owner's. */
async function memberChat(page: Page, outside: Outside) {
  const owner = uniqueEmail('ada');
  const org = await Org.create('Acme', owner);
  const { slug } = await addClerk(org, outside);
  await openAs(page, await org.join('member'), org.page(`agents/${slug}/chat`));
  return { org, owner, slug, log: page.getByRole('log') };
}

test('an answer carries on after a reload or a lost connection, and runs once', async ({ page, outside }) => {
  const { org, log } = await memberChat(page, outside);
  await say(page, 'Answer slowly');
  await expect(log).toContainText('First half,');
  await expect(page).toHaveURL(/conversation=/);
  await page.reload();
  await expect(log).toContainText(/Answer slowly.*First half,/);
  await expect(button(page, 'Stop')).toBeVisible();
  outside.model.resume();
  await expect(log.getByText('First half, second half.', { exact: true })).toBeVisible();

  // As in a restart: the stream ends early, and then nothing answers for a while.
  await cutNextAnswer(page, 'First half');
  await page.route('**/chat/*', (route) => route.abort());
  await say(page, 'Again, slowly');
  await expect(log).toContainText(/Again, slowly.*First half,.*Reconnecting/);
  await expect(button(page, 'Stop')).toBeVisible();
  await checkLooks(page, 'a chat that reconnects');
  await page.unroute('**/chat/*');
  await expect(log).not.toContainText('Reconnecting');
  outside.model.resume();
  await expect(log.getByText('First half, second half.', { exact: true })).toHaveCount(2);

  await say(page, 'Once more, slowly');
  await expect(log).toContainText(/Once more.*First half,/);
  await page.reload();
  await button(page, 'Stop').click();
  await expect(log.getByRole('status')).toContainText('cancelled');
  expect(await org.list('/tasks')).toHaveLength(3);
  expect(outside.model.requests).toHaveLength(3);
});

test('a send that fails keeps its text, and sending it again is the same turn', async ({ page, outside }) => {
  const { org, log } = await memberChat(page, outside);
  const message = field(page, 'Message');
  await page.route('**/chat', (route) => route.fulfill({ status: 429, json: { status: 429, detail: 'Slow down.' } }), {
    times: 1,
  });
  await say(page, 'Hello');
  await expect(page.getByRole('alert')).toHaveText('Slow down.');
  await expect(message).toHaveValue('Hello');
  await expect(log).not.toContainText('Hello');

  await cutNextAnswer(page);
  await button(page, 'Send').click();
  await expect(page.getByRole('alert')).toContainText('did not confirm');
  await expect(message).toHaveValue('Hello');
  await checkLooks(page, 'a failed send');
  await button(page, 'Send').click();
  await expect(log.getByText(GREETING)).toHaveCount(1);
  await expect(message).toBeEmpty();
  expect(await org.list('/tasks')).toHaveLength(1);

  await say(page, 'Wrap a gift');
  await log.getByRole('radio', { name: 'Small' }).check();
  await field(log, 'Who is it for?').fill('Grace');
  // Or the chat would find out by itself that the answer arrived.
  await page.route('**/tasks/*', (route) => route.abort());
  await cutNextAnswer(page);
  await button(log, 'Answer').click();
  await expect(page.getByRole('alert')).toContainText('did not confirm');
  await expect(field(log, 'Who is it for?')).toHaveValue('Grace');
  await button(log, 'Answer').click();
  await expect(log).toContainText(/Done\..*Small.*Any extras\?\s*None of these.*Grace/s);
  expect(outside.model.requests).toHaveLength(3);
});

test('an approval outlasts later messages and a reload, and says who decided it', async ({ page, outside }) => {
  const { org, owner, log } = await memberChat(page, outside);
  await say(page, 'Refund order 1042');
  await expect(log).toContainText('Waiting for an owner');
  await say(page, 'Wrap a gift');
  await expect(button(log, 'Answer')).toBeVisible();
  await expect(log).toContainText('Waiting for an owner');
  await page.reload();
  await expect(log).toContainText('Waiting for an owner');

  const [approval] = await org.list('/approvals');
  await org.call('POST', `/approvals/${approval?.id}/decision`, { approved: true });
  await expect(log).toContainText(`${owner} approved shop/refund.`);
  // It would be taken as the answer to the open question.
  await expect(button(log, 'Continue')).toBeDisabled();
  await checkLooks(page, 'a chat with two pauses');
  await button(log, 'Cancel task').last().click();
  await button(log, 'Continue').click();
  await expect(log).toContainText('Done. Refunded order 1042.');
  expect(outside.shop.refunds).toHaveLength(1);

  await page.reload();
  await expect(log).toContainText('Done. Refunded order 1042.');
  await expect(log.getByText('Refund order 1042')).toHaveCount(1);
  await expect(log.locator('summary', { hasText: 'refund' })).toHaveText([/refund\s*Done/]);
  await expect(log).not.toContainText('same request again');
});

test('a waiting task that is cancelled or expires says so', async ({ page, outside }) => {
  const { org, slug, log } = await memberChat(page, outside);
  await say(page, 'Refund order 1042');
  await expect(log).toContainText('Waiting for an owner');
  const [task] = await org.list('/tasks');
  await org.call('POST', `/tasks/${task?.id}/cancel`);
  await expect(log.getByRole('status')).toContainText(/was cancelled.*was not done/);

  await org.call('PATCH', `/agents/${slug}/a2a`, { pause_timeout: '2s' });
  await say(page, 'Refund order 1043');
  async function expectEnded() {
    await expect(log.getByRole('alert')).toContainText(/paused for longer.*was not done/);
    await expect(log).toContainText('was cancelled');
    await expect(log).not.toContainText(/decision|decided|PAUSE_EXPIRED|CANCELED_BY_OWNER/);
    await expect(log.getByRole('button', { name: /Continue|Cancel task/ })).toHaveCount(0);
  }
  await expectEnded();
  await page.reload();
  await expectEnded();
  await checkLooks(page, 'a chat whose pauses ended');
  expect(outside.shop.refunds).toEqual([]);
});

test('leaving a half-answered question for another chat asks first', async ({ page, outside }) => {
  const { log } = await memberChat(page, outside);
  await say(page, 'Wrap a gift');
  await expect(page).toHaveURL(/conversation=/);
  await field(log, 'Who is it for?').fill('Grace');
  await button(page, 'New chat').click();
  await submit(page, 'Keep editing');
  await expect(field(log, 'Who is it for?')).toHaveValue('Grace');
  await button(page, 'New chat').click();
  await submit(page, 'Discard changes');
  await expect(log).not.toContainText('Wrap a gift');
});

test('a request to run a sub-agent names it, also once the task is cancelled', async ({ page, outside }) => {
  const org = await Org.create();
  const provider = await org.call('POST', '/providers', {
    name: 'Models',
    kind: 'openai',
    base_url: `${outside.url}/v1`,
  });
  const echo = await org.agent('Echo', { kind: 'echo' });
  const runtime = { kind: 'llm', provider: provider.id, model: 'large', sub_agents: [echo] };
  const lead = await org.agent('Lead', runtime, {
    guardrails: [{ tool: echo, action: 'require_approval', approver: 'caller' }],
  });
  const log = page.getByRole('log');
  await openAs(page, org.token, org.page(`agents/${lead}/chat`));
  await say(page, 'Delegate this');
  await button(log, 'Cancel task').click();
  await expect(log).toContainText('Approve or reject: Echo (sub-agent).');
  await expect(log).not.toContainText(echo);
});

test('a reopened chat has its tool cards and reports', async ({ page, outside }) => {
  const { log } = await memberChat(page, outside);
  await say(page, 'Is tea in stock?');
  await expect(log).toContainText('12 jars');
  await say(page, 'Write a report');
  await expect(log.locator('summary')).toHaveCount(2);
  await page.reload();
  await expect(log.locator('summary')).toHaveText([/stock\s*Done/, 'Weekly sales']);
  await log.locator('summary').last().click();
  await expect(log.getByText('Tea is up by 12%.', { exact: true })).toBeVisible();
});

test('the address picks the chat, and every chat and message can be reached', async ({ page }) => {
  const org = await Org.create();
  const [echo, other] = [await org.agent('Echo', { kind: 'echo' }), await org.agent('Other', { kind: 'echo' })];
  async function chat(as: Org, slug: string, text: string, conversation_id?: string) {
    const body = { text, conversation_id };
    return (await as.call<{ conversation_id: string }>('POST', `/agents/${slug}/chat`, body)).conversation_id;
  }
  const oldest = await chat(org, echo, 'The oldest');
  for (let index = 1; index <= 26; index++) {
    await chat(org, echo, `Follow-up ${index}`, oldest);
    await chat(org, echo, `Chat ${index}`);
  }
  const elsewhere = await chat(org, other, 'With the other');
  const members = await chat(new Org(await org.join('member'), org.id), echo, 'From a member');
  const paste = (id: string) => page.goto(org.page(`agents/${echo}/chat?conversation=${id}`));
  const log = page.getByRole('log');

  await openAs(page, org.token, org.page(`agents/${echo}/chat`));
  await field(page, 'Your chats').selectOption(oldest);
  await expect(log).toContainText('Follow-up 26');
  await button(log, 'Show earlier messages').click();
  await expect(log).toContainText(/The oldest.*Follow-up 1.*Follow-up 26/);

  await button(page, 'New chat').click();
  await say(page, 'A fresh start');
  await expect(page).toHaveURL(/conversation=/);
  await expect(log).not.toContainText('Follow-up');
  await paste(oldest);
  await expect(log).toContainText('Follow-up 26');
  await say(page, 'Pasted');
  await expect.poll(() => org.list(`/tasks?conversation=${oldest}&limit=1`)).toMatchObject([{ message: 'Pasted' }]);
  await expect(field(page, 'Message')).toBeEmpty();

  await paste(elsewhere);
  await expect(page.getByRole('heading', { level: 1 })).toHaveText('Other');
  await expect(log).toContainText('With the other');
  await paste(members);
  await expect(page).toHaveURL(new RegExp(`activity/conversations/${members}$`));
  await paste(org.id);
  await expect(page.getByText('There is no such chat')).toBeVisible();
});
