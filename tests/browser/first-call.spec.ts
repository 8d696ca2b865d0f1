import { expect } from '@playwright/test';
import { answerOf, PASSWORD, uniqueEmail } from './support/api';
import { run } from './support/examples';
import {
  button,
  copied,
  expectRefused,
  field,
  follow,
  modelName,
  row,
  section,
  submit,
  test,
} from './support/fixtures';
import { GREETING } from './support/model';

test('a new user goes from sign-up to a call, approves a gated action, and sees its cost under A2A', async ({
  page,
  outside,
}) => {
  const dialog = page.getByRole('dialog');

  await test.step('sign up', async () => {
    await page.goto('/');
    await page.getByRole('link', { name: 'Create an account' }).click();
    await expect(page).toHaveTitle(/Create your account/);
    await field(page, 'Email').fill(uniqueEmail('ada'));
    await field(page, 'Password').fill('short');
    await page.keyboard.press('Enter');
    await expectRefused(field(page, 'Password'), /8/);
    await field(page, 'Password').fill(PASSWORD);
    await page.keyboard.press('Enter');
    await field(page, 'Organization name').fill('Acme');
    await page.keyboard.press('Enter');
  });

  await test.step('follow the first steps to a provider and an agent', async () => {
    await button(page, 'Add provider').click();
    await field(dialog, 'Name').fill('Models');
    await field(dialog, 'Base URL').fill('not a URL');
    await button(dialog, 'Add provider').click();
    await expectRefused(field(dialog, 'Base URL'), /URL/);
    await field(dialog, 'Base URL').fill(`${outside.url}/v1`);
    await button(dialog, 'Add provider').click();
    await expect(dialog).toContainText('It lists 1 model');
    await submit(page, 'Done');

    await follow(page, 'Main', 'Connectors');
    await button(page, 'Add connector').click();
    await field(dialog, 'Name').fill('shop');
    await field(dialog, 'Server URL').fill(`${outside.url}/mcp`);
    await button(dialog, 'Add connector').click();
    await expect(row(page, 'Connectors', 'shop')).toBeVisible();

    await follow(page, 'Main', 'Home');
    await page.getByRole('link', { name: 'Create agent' }).click();
    await field(page, 'Name').fill('Clerk');
    await modelName(page).fill('lar');
    await page.getByRole('option', { name: 'large' }).click();
    await page.getByRole('combobox', { name: 'Connectors' }).fill('sh');
    await page.getByRole('option', { name: 'shop' }).click();
    await page.keyboard.press('Escape');
    await button(page, 'Create agent').click();
  });

  const { key, curl } = await test.step('expose it, and call it with each copied example', async () => {
    await page.getByRole('switch', { name: 'Expose over A2A' }).press('Space');
    const card = await fetch(await copied(page, 'Agent card'));
    expect(await card.json()).toMatchObject({ name: 'Clerk', url: await copied(page, 'Endpoint') });

    await button(page, 'New key').click();
    await field(dialog, 'Name').fill('Partner');
    await button(dialog, 'Create and grant').click();
    const key = await copied(dialog, 'API key');
    expect(answerOf(await run(['sh', '-c'], await copied(dialog, 'First call')))).toBe(GREETING);
    await button(dialog, 'Done').click();
    await expect(row(page, 'Keys with access', 'Partner')).toContainText('Active');
    await expect(page.locator('body')).not.toContainText(key);

    const curl = await copied(page, 'curl example');
    expect(answerOf(await run(['sh', '-c'], curl, key))).toBe(GREETING);
    await page.getByRole('tab', { name: 'Python' }).click();
    expect(answerOf(await run(['python3', '-c'], await copied(page, 'Python example'), key))).toBe(GREETING);
    await page.getByRole('tab', { name: 'JavaScript' }).click();
    const node = await run(
      [process.execPath, '--input-type=module', '-e'],
      await copied(page, 'JavaScript example'),
      key,
    );
    expect(answerOf(node)).toBe(GREETING);
    return { key, curl };
  });

  await test.step('gate refunds, and approve one', async () => {
    await follow(page, 'Agent', 'Guardrails');
    await button(page, 'Add rule').click();
    await page.getByRole('combobox', { name: 'Tool' }).fill('shop/refund');
    await button(page, 'Save rules').click();
    await expect(page.getByText('Rules saved')).toBeVisible();
    await page.getByRole('link', { name: 'Open the approval queue' }).click();
    await expect(page.getByText('Nothing is waiting')).toBeVisible();

    const refund = () => run(['sh', '-c'], curl.replace('What can you do?', 'Refund order 1042'), key);
    expect((await refund()).status.state).toBe('TASK_STATE_INPUT_REQUIRED');
    // It appears without a reload.
    const request = page.getByRole('article', { name: 'Request to run shop/refund' });
    await expect(request).toContainText('Via A2A');
    await expect(request).toContainText('"cents": 4900');
    await field(request, 'Reason').fill('Damaged in transit');
    await button(request, 'Approve').click();
    await expect(request).toContainText('Approved');
    await expect(button(request, 'Approve')).toBeHidden();
    expect(outside.shop.refunds).toEqual([]);

    expect(answerOf(await refund())).toContain('Refunded order 1042');
    expect(outside.shop.refunds).toEqual([{ order: '1042', cents: 4900 }]);
    await follow(page, 'Guardrails', 'History');
    await expect(row(page, 'Approval requests', 'Damaged in transit')).toContainText('Approved');
  });

  await test.step('see the cost', async () => {
    await follow(page, 'Main', 'Activity');
    await page.getByRole('radiogroup', { name: 'Source' }).getByText('A2A').click();
    await row(page, 'Tasks', 'Refund order 1042').getByRole('link', { name: 'Refund' }).click();
    await expect(section(page, 'Timeline')).toContainText('Tool result');
    // Two runs at $0.001, and a tool call at $0.0001.
    await expect(page.getByRole('definition').filter({ hasText: '$' })).toHaveText('$0.0021');

    await page.getByRole('definition').getByRole('link', { name: 'Clerk' }).click();
    await follow(page, 'Agent', 'Usage');
    await expect(row(page, 'Usage by source', 'A2A').getByRole('cell')).toHaveText([
      'A2A',
      '6',
      '720',
      '180',
      '1',
      '$0.0061',
      'Unpriced',
    ]);
    await expect(row(page, 'Usage by caller', 'Partner')).toContainText('$0.0061');
  });
});
