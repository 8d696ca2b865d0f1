import { expect, type Locator, type Page } from '@playwright/test';
import { Org } from './support/api';
import { say } from './support/chat';
import { button, copied, field, follow, openAs, section, test } from './support/fixtures';
import { checkLooks } from './support/looks';
import type { Outside } from './support/outside';
import { addClerk } from './support/scenario';
import { MARKUP } from './support/shop';

async function openChat(page: Page, outside: Outside, approver?: string) {
  const org = await Org.create();
  const { slug } = await addClerk(org, outside, approver);
  await openAs(page, org.token, org.page(`agents/${slug}/chat`));
  return page.getByRole('log');
}

test('an answer streams, shows Working… while it is silent, and can be stopped', async ({ page, outside }) => {
  const log = await openChat(page, outside);
  await say(page, 'Answer slowly');
  await expect(log).toContainText('First half,');
  await expect(log).toContainText('Working…');
  outside.model.resume();
  await expect(log).toContainText('First half, second half.');
  await expect(log).not.toContainText('Working…');

  await say(page, 'Again, slowly');
  await expect(log.getByText('First half,')).toHaveCount(2);
  await button(page, 'Stop').click();
  await expect(log.getByRole('status')).toContainText(/cancel|Stopped/i);
});

test('tool calls are step cards, and markup from a user, an agent or a tool stays text', async ({ page, outside }) => {
  const log = await openChat(page, outside);
  await say(page, `Is ${MARKUP} in stock?`);
  await expect(log).toContainText(`Done. 12 jars of ${MARKUP}`);
  await expect(log).toContainText(`Is ${MARKUP} in stock?`);
  await expect(log.locator('summary')).toHaveText(/stock\s*Done/);
  await log.locator('summary').press('Enter');
  await expect(log.getByRole('group', { name: 'Arguments' })).toContainText('"item": "tea"');
  await expect(log.getByRole('group', { name: 'Result' })).toContainText(MARKUP);
  await expect(page.locator('main :is(img, b)')).toHaveCount(0);
});

const MARKDOWN = `Here it is.

## Stock

| Item | Jars |
| --- | ---: |
| **Tea** | 12 |

- [x] Count
- [ ] Order

\`\`\`sh
echo "a * b"
\`\`\`

[The docs](https://example.com/docs), [a script](javascript:alert(1)), [a page](#/account) and ![a chart](https://example.com/c.png)

${MARKUP}`;

test("an agent's Markdown is rendered, with no HTML and nothing loaded", async ({ page }) => {
  const org = await Org.create();
  const slug = await org.agent('Echo', { kind: 'echo' });
  async function expectRendered(scope: Locator) {
    await expect(scope.getByRole('heading', { name: 'Stock' })).toBeVisible();
    await expect(scope.getByRole('cell')).toHaveText(['Tea', '12']);
    expect(await copied(scope, 'code')).toBe('echo "a * b"');
    await expect(scope.locator('a[target=_blank]')).toHaveText(['The docs', 'Image: a chart']);
    await expect(scope.getByRole('link', { name: /a script|a page/ })).toHaveCount(0);
    await expect(scope.locator('img, b')).toHaveCount(0);
  }

  await openAs(page, org.token, org.page(`agents/${slug}/chat`));
  await say(page, MARKDOWN);
  const log = page.getByRole('log');
  await expect(log.getByText(MARKUP)).toHaveCount(2);
  await expectRendered(log);
  // The member's own words are not Markdown.
  await expect(log).toContainText('| **Tea** | 12 |');
  await checkLooks(page, 'Markdown in a chat');

  await follow(page, 'Agent', 'Activity');
  await page.getByRole('link', { name: 'Here it is' }).click();
  await expectRendered(section(page, 'Answer'));
  await page.getByRole('link', { name: 'Read the transcript' }).click();
  await expectRendered(section(page, 'Transcript'));
});

test("questions and an owner's approval are controls, which outlast a reload", async ({ page, outside }) => {
  const log = await openChat(page, outside);
  await say(page, 'Wrap a gift');
  await expect(button(log, 'Answer')).toBeDisabled();
  await page.reload();
  await log.getByRole('radio', { name: 'Large' }).check();
  await log.getByRole('checkbox', { name: 'Ribbon' }).check();
  await log.getByRole('checkbox', { name: 'Box' }).check();
  await field(log, 'Who is it for?').fill('Grace');
  await button(log, 'Answer').click();
  await expect(log).toContainText(/Done\..*Large.*Ribbon.*Box.*Grace/s);

  await say(page, 'Refund order 1042');
  await expect(log.getByRole('article')).toContainText('Via Chat');
  await button(log, 'Approve').click();
  await expect(log).toContainText('Done. Refunded order 1042.');
  expect(outside.shop.refunds).toHaveLength(1);
});

test('a caller can reject a tool call, with a reason that the agent hears', async ({ page, outside }) => {
  const log = await openChat(page, outside, 'caller');
  await say(page, 'Refund order 1042');
  await expect(log.getByRole('article')).toBeVisible();
  await say(page, 'Wait a moment');
  await expect(page.getByRole('alert')).toContainText('Approve or reject the request above');
  await expect(field(page, 'Message')).toHaveValue('Wait a moment');
  await field(log, 'Reason').fill('Wrong order');
  await button(log, 'Reject').click();
  await expect(log).toContainText(/Done\..*Wrong order/s);
  expect(outside.shop.refunds).toEqual([]);
});
