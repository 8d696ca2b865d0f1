// What the console says is what happened.

import { expect } from '@playwright/test';
import { callAgent, Org } from './support/api';
import { say } from './support/chat';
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
import { addClerk } from './support/scenario';

test('a last day that does not exist is refused, and not read as "never"', async ({ page }) => {
  const org = await Org.create();
  await org.key('Trial', [], { expires_at: '2099-01-31T23:59:59Z' });
  async function expectDayRefused(label: string) {
    await field(page, 'Last day').pressSequentially('06312027');
    await button(page.getByRole('dialog'), label).click();
    await expectRefused(field(page, 'Last day'), /date that exists/);
    await submit(page, 'Cancel');
  }
  await openAs(page, org.token, org.page('keys'));
  await button(page, 'New key').click();
  await field(page, 'Name').fill('Partner');
  await expectDayRefused('Create key');
  await rowAction(page, 'Trial', 'Edit');
  await expectDayRefused('Save');
  expect(await org.list('/keys')).toMatchObject([{ expires_at: '2099-01-31T23:59:59Z' }]);
});

test('two clicks on Approve are one decision, and no card moves when another is settled', async ({ page, outside }) => {
  const org = await Org.create();
  const admin = new Org(await org.join('admin'), org.id);
  const { slug } = await addClerk(org, outside);
  for (const name of ['One', 'Two', 'Three'])
    await callAgent(slug, (await org.key(name, [slug])).key, 'Refund order 1042');
  const cards = page.getByRole('article');
  const places = () => cards.evaluateAll((all: HTMLElement[]) => all.map(({ offsetTop }) => offsetTop));
  await openAs(page, org.token, org.page('guardrails'));
  await expect(cards).toHaveCount(3);
  await page.evaluate(() => document.fonts.ready);
  const before = await places();

  await button(cards.first(), 'Approve').click();
  await expect(cards.first()).toContainText('Approved');
  // The pointer is where it was.
  await page.mouse.down();
  await page.mouse.up();
  const [, second] = await admin.list('/approvals');
  await admin.call('POST', `/approvals/${second?.id}/decision`, { approved: false });
  await expect(cards.nth(1)).toContainText(/Rejected.*Decided by admin\./);
  expect(await places()).toEqual(before);
  expect(await org.list('/approvals')).toMatchObject(['pending', 'rejected', 'approved'].map((status) => ({ status })));
  await checkLooks(page, 'settled approvals');

  await button(page, 'Clear 2 settled requests').click();
  await expect(cards).toHaveCount(1);
  await expect(button(cards, 'Approve')).toBeEnabled();
});

for (const [place, approver] of [
  ["a task's page", 'owner'],
  ['a chat', 'owner'],
  ['a chat', 'caller'],
]) {
  test(`nor does a card move on ${place}, when the ${approver} decides`, async ({ page, outside }) => {
    const org = await Org.create();
    const { slug, key } = await addClerk(org, outside, approver);
    if (place === 'a chat') {
      await openAs(page, org.token, org.page(`agents/${slug}/chat`));
      await say(page, 'Refund it twice');
    } else {
      await openAs(page, org.token, org.page(`activity/tasks/${(await callAgent(slug, key, 'Refund it twice')).id}`));
    }
    const cards = page.getByRole('article');
    const heights = () => cards.evaluateAll((all: HTMLElement[]) => all.map(({ offsetHeight }) => offsetHeight));
    await expect(button(cards, 'Approve')).toHaveCount(2);
    await page.evaluate(() => document.fonts.ready);
    const before = await heights();

    await button(cards.first(), 'Approve').click();
    await expect(cards.first()).toContainText('Approved');
    await page.mouse.down();
    await page.mouse.up();
    expect(await heights()).toEqual(before);
    await expect(button(cards.last(), 'Approve')).toBeEnabled();
  });
}

test('a number is saved as it was typed, or refused', async ({ page }) => {
  const org = await Org.create();
  const slug = await org.agent('Echo', { kind: 'echo' });
  const limit = field(page, 'Requests a minute');
  await openAs(page, org.token, org.page(`agents/${slug}/integrate`));
  for (const typed of ['10k', '1.5', '-1', '1,5']) {
    await limit.clear();
    await limit.pressSequentially(typed);
    await button(section(page, 'Limits'), 'Save').click();
    await expectRefused(limit, /whole number/);
  }
  await limit.clear();
  await limit.pressSequentially('12,000');
  await save(section(page, 'Limits'));
  expect(await org.call('GET', `/agents/${slug}/a2a`)).toMatchObject({ rate_limit: 12_000 });
});

test('a filter refuses a day that does not exist, and can lose one of its days', async ({ page }) => {
  const org = await Org.create();
  await openAs(page, org.token, org.page('activity?from=2020-01-01'));
  await field(page, 'To (UTC)').pressSequentially('06312027');
  await field(page, 'Search').focus();
  await expect(field(page, 'To (UTC)')).toHaveAccessibleDescription(/date that exists/);
  await field(page, 'To (UTC)').fill('2027-06-30');
  await field(page, 'From (UTC)').clear();
  await expect(page).toHaveURL(/activity\?to=2027-06-30$/);
});

test('the step to a first call is ticked only once a key can make it', async ({ page }) => {
  const org = await Org.create();
  const slug = await org.agent('Echo', { kind: 'echo' });
  const { id } = await org.key('Partner', []);
  const step = page.getByRole('listitem').filter({ hasText: 'Expose it and make a key' });
  await openAs(page, org.token, org.page());
  await expect(step.getByRole('link', { name: 'Open Integrate' })).toBeVisible();
  await expect(step).not.toContainText('(done)');
  await expect(page.getByText('Add a provider')).toBeHidden();
  await org.call('PUT', `/agents/${slug}/grants/${id}`, {});
  await page.reload();
  await expect(step).toContainText('(done)');
});

test('a duration is a number and a unit, and a refusal names no type', async ({ page }) => {
  const org = await Org.create();
  const slug = await org.agent('Echo', { kind: 'echo' });
  const limits = section(page, 'Limits');
  await openAs(page, org.token, org.page(`agents/${slug}/integrate`));
  for (const typed of ['30M', '1.5', '']) {
    await field(limits, 'Pause timeout').fill(typed);
    await button(limits, 'Save').click();
    await expectRefused(field(limits, 'Pause timeout'), /whole number/);
  }
  await checkLooks(page, 'durations');
  await field(limits, 'Pause timeout').fill('30');
  await field(limits, 'Pause timeout: unit').selectOption('minutes');
  await field(limits, 'Model steps').fill('99999999999');
  await button(limits, 'Save').click();
  await expectRefused(field(limits, 'Model steps'), /whole number/);
  await expect(limits).not.toContainText(/u32|max_steps/);
  await field(limits, 'Model steps').fill('9');
  await save(limits);
  expect(await org.call('GET', `/agents/${slug}/a2a`)).toMatchObject({ pause_timeout: '30m' });
  expect((await org.send('PATCH', `/agents/${slug}/a2a`, { pause_timeout: '30M' })).status).toBe(400);
});

test('keys show their agents and last use, and their hints where they share a name', async ({ page }) => {
  const org = await Org.create();
  const slug = await org.agent('Front desk', { kind: 'echo' });
  const used = await org.key('Partner', [slug]);
  const spare = await org.key('Partner', []);
  const hintOf = ({ key }: { key: string }) => `…${key.slice(-4)}`;
  await callAgent(slug, used.key, 'Hello');
  await org.call('PUT', `/agents/${slug}/grants/${used.id}`, { monthly_budget_micros: 5_000_000 });
  await expect.poll(() => org.call('GET', `/keys/${used.id}`)).toMatchObject({ last_used_at: expect.any(String) });

  await openAs(page, org.token, org.page('keys'));
  const cells = (key: { key: string }) => row(page, 'API keys', hintOf(key)).getByRole('cell');
  await expect(cells(used)).toContainText(['Partner', 'ptk_', 'Active', 'Front desk']);
  await expect(cells(used).nth(4)).toHaveText(/\d:\d\d/);
  await expect(cells(spare).nth(3)).toHaveText('None');
  await expect(cells(spare).nth(4)).toHaveText('Never');
  await checkLooks(page, 'keys of one name');

  await page.getByRole('link', { name: 'Front desk' }).click();
  await button(page, 'Grant a key').click();
  await expect(field(page, 'Key')).toHaveText(`Partner (${hintOf(spare)})`);
  await field(page, 'Monthly budget').fill('0.0015');
  await submit(page, 'Grant access');
  // Each column of money has one precision.
  await expect(row(page, 'Keys with access', hintOf(used))).toContainText(/\$0\.001\$5\.0000$/);
  await expect(row(page, 'Keys with access', hintOf(spare))).toContainText(/\$0\.000\$0\.0015$/);
  await follow(page, 'Agent', 'Usage');
  await expect(row(page, 'Usage by caller', 'Partner')).toContainText(hintOf(used));
  await follow(page, 'Agent', 'Activity');
  await expect(field(page, 'Caller')).toContainText(hintOf(used));
  await follow(page, 'Main', 'Audit log');
  await expect(row(page, 'Audit log', `Partner (${hintOf(spare)}) on Front desk`)).toBeVisible();
});

test('a knowledge base is detached from an agent that no longer runs a model', async ({ page, outside }) => {
  const org = await Org.create();
  const { slug } = await addClerk(org, outside);
  const base = await org.call('POST', '/knowledge-bases', { name: 'Handbook' });
  await org.call('PATCH', `/agents/${slug}/a2a`, { knowledge_base: base.id });
  await org.call('PATCH', `/agents/${slug}`, { runtime: { kind: 'echo' }, guardrails: [] });
  await openAs(page, org.token, org.page(`agents/${slug}/integrate`));
  await expect(section(page, 'Knowledge')).toContainText('Handbook');
  await checkLooks(page, 'a knowledge base to detach');
  await button(page, 'Detach').click();
  await expect(section(page, 'Knowledge')).toBeHidden();
  await org.call('DELETE', `/knowledge-bases/${base.id}`);
});
