import { expect } from '@playwright/test';
import { callAgent, Org } from './support/api';
import { button, expectRefused, field, openAs, row, rowAction, save, test } from './support/fixtures';
import { checkLooks } from './support/looks';

test('a grant gets its own limits and keeps them when its budget changes, and frameworks have examples', async ({
  page,
}) => {
  const org = await Org.create();
  const slug = await org.agent('Echo', { kind: 'echo' });
  const { key } = await org.key('Partner', [slug]);
  const dialog = page.getByRole('dialog');
  await openAs(page, org.token, org.page(`agents/${slug}/integrate`));

  await rowAction(page, 'Partner', 'Set limits and streaming');
  await field(dialog, 'Requests a minute').fill('1');
  await field(dialog, 'Streamed answers').selectOption('whole');
  await button(dialog, 'Save').click();
  await expect(dialog).toBeHidden();
  await rowAction(page, 'Partner', 'Set budget');
  await field(dialog, 'Monthly budget').fill('5');
  await button(dialog, 'Save').click();
  await expect(row(page, 'Keys with access', 'Partner')).toContainText(/1 request a minute · Whole answers.*\$5/);
  await callAgent(slug, key, 'One');
  await expect(callAgent(slug, key, 'Two')).rejects.toThrow('RATE_LIMITED');

  for (const name of ['Google ADK', 'Strands', 'CrewAI', 'LiteLLM', 'Agent Framework']) {
    await page.getByRole('tab', { name }).click();
    await expect(page.getByRole('tabpanel', { name })).toContainText(new RegExp(`URL = "http[^"]+/agents/${slug}"`));
  }
  await checkLooks(page, 'a framework example');
});

test("an owner copies a remote agent's skills, and writes another", async ({ page, outside }) => {
  const org = await Org.create();
  const slug = await org.agent('Forecaster', { kind: 'remote', url: `${outside.url}/skilled` });
  await openAs(page, org.token, org.page(`agents/${slug}/settings`));
  await button(page, 'Copy from the remote card').click();
  await expect(field(page, 'Skill name')).toHaveValue('Weather');

  await button(page, 'Add skill').click();
  const added = page.getByRole('group', { name: 'Skill 2' });
  await field(added, 'Skill id').fill('tides');
  await field(added, 'Skill name').fill('Tides');
  await button(page, 'Save').click();
  await expectRefused(field(added, 'What it does'), /empty/);
  await field(added, 'What it does').fill('High and low water.');
  await field(added, 'Example requests').fill('Bergen, tomorrow');
  await page.keyboard.press('Enter');
  await checkLooks(page, 'skills');
  await save(page);
  expect(await org.list('/agents')).toMatchObject([
    { skills: [{ id: 'weather' }, { id: 'tides', examples: ['Bergen, tomorrow'] }] },
  ]);
});

test('a page on another origin calls an agent, and cannot read the management API', async ({
  browser,
  baseURL,
  outside,
}) => {
  const org = await Org.create();
  const slug = await org.agent('Echo', { kind: 'echo' });
  const { key } = await org.key('Web page', [slug]);
  // Not the `page` fixture, which fails a test in which the browser blocks a request.
  const page = await browser.newPage();
  await page.goto(`${outside.url}/keys`);

  const seen = await page.evaluate(
    async ({ baseURL, slug, key, token }) => {
      const endpoint = `${baseURL}/api/v1/a2a/agents/${slug}`;
      const headers = { 'X-API-Key': key, 'Content-Type': 'application/json', 'A2A-Version': '1.0' };
      const card = await fetch(`${endpoint}/.well-known/agent-card.json`, { headers });
      const message = { messageId: 'one', role: 'ROLE_USER', parts: [{ text: 'From afar' }] };
      const body = JSON.stringify({ message });
      const stream = await fetch(`${endpoint}/message:stream`, { method: 'POST', headers, body });
      const orgs = fetch(`${baseURL}/api/v1/orgs`, { headers: { Authorization: `Bearer ${token}` } });
      return {
        name: ((await card.json()) as { name: string }).name,
        completed: (await stream.text()).includes('TASK_STATE_COMPLETED'),
        remaining: stream.headers.get('RateLimit-Remaining'),
        management: await orgs.then(
          () => 'open',
          () => 'closed',
        ),
      };
    },
    { baseURL, slug, key, token: org.token },
  );
  await page.close();
  expect(seen).toEqual({ name: 'Echo', completed: true, remaining: '59', management: 'closed' });
});
