import { expect, type Locator, type Page } from '@playwright/test';
import { Org } from './support/api';
import {
  button,
  expectRefused,
  expectUnlisted,
  field,
  follow,
  modelName,
  openAs,
  section,
  test,
} from './support/fixtures';
import { checkLooks } from './support/looks';
import type { Outside } from './support/outside';
import { CUT_OFF_TEXT, VENDOR_KEY } from './support/model';
import { MARKUP } from './support/shop';

async function addProvider(org: Org, { url }: Outside, kind = 'openai', api_key = VENDOR_KEY) {
  return (await org.call('POST', '/providers', { name: kind, kind, base_url: `${url}/vendor/v1`, api_key })).id;
}

/** Opens the settings of a new agent, and gives a function that reads its stored runtime. */
async function openSettings(page: Page, org: Org, runtime: object) {
  const slug = await org.agent('Clerk', { kind: 'llm', ...runtime });
  await openAs(page, org.token, org.page(`agents/${slug}/settings`));
  return async () => (await org.call<{ runtime: object }>('GET', `/agents/${slug}`)).runtime;
}

/** Leaves no suggestions open over the fields below. */
async function typeModel(scope: Page | Locator, name: string) {
  await modelName(scope).first().fill(name);
  await modelName(scope).first().blur();
}

async function saveAgent(page: Page) {
  const saved = page.waitForResponse((response) => response.request().method() === 'PATCH');
  await button(page, 'Save').click();
  expect((await saved).status()).toBe(200);
  await expect(button(page, 'Save')).toHaveAttribute('aria-busy', 'false');
}

async function chat(page: Page, token: string, org: Org, slug: string) {
  await openAs(page, token, org.page(`agents/${slug}/chat`));
  await field(page, 'Message').fill('Hello');
  await page.keyboard.press('Enter');
  return page.getByRole('log');
}

async function openTask(page: Page) {
  await follow(page, 'Agent', 'Activity');
  await page.getByRole('table', { name: 'Tasks' }).getByRole('link', { name: 'Hello' }).click();
  return section(page, 'Why it failed');
}

test("a new agent's model is suggested, and tested with its settings before it is saved", async ({ page, outside }) => {
  const org = await Org.create();
  const backup = await addProvider(org, outside, 'anthropic');
  const provider = await addProvider(org, outside);
  await openAs(page, org.token, org.page('agents/new'));
  await field(page, 'Name').fill('Clerk');
  await typeModel(page, 'lrage');
  await button(page, 'Create agent').click();
  await expectRefused(modelName(page), /Not saved.*The model lrage does not exist/);
  await checkLooks(page, 'a wrong model');

  await modelName(page).fill('l');
  await expect(page.getByRole('option', { name: /^(cold|large|small|wordy)$/ })).toHaveText(['cold', 'large', 'small']);
  await page.getByRole('option', { name: 'cold' }).click();
  await field(page, 'Reasoning effort').selectOption('Extra high');
  await field(page, 'Temperature').fill('0');
  await button(page, 'Test model').click();
  await expect(page.getByRole('alert')).toContainText('Unsupported parameter: temperature');
  expect(outside.vendor.requests.at(-1)?.body).toMatchObject({ reasoning_effort: 'xhigh', temperature: 0 });

  await typeModel(page, 'unlisted');
  await expect(page.getByRole('alert')).toBeHidden();
  await field(page, 'Built-in tools').selectOption('Only ask_user');
  await button(page, 'Add fallback').click();
  const fallback = page.getByRole('group', { name: 'Fallback 1' });
  await field(fallback, 'Provider').selectOption('anthropic');
  await typeModel(fallback, 'smal');
  await button(page, 'Create agent').click();
  await expectRefused(modelName(fallback), /The model smal does not exist/);
  expect(await org.list('/agents')).toEqual([]);

  await typeModel(fallback, 'small');
  await field(page, 'Temperature').fill('2.5');
  await button(page, 'Create agent').click();
  await expectRefused(field(page, 'Temperature'), /0.*2/);
  await field(page, 'Temperature').fill('0.25');
  await button(page, 'Create agent').click();
  await expect(page.getByRole('heading', { level: 1 })).toHaveText('Clerk');
  expect(await org.list('/agents')).toMatchObject([
    {
      runtime: {
        provider,
        model: 'unlisted',
        reasoning_effort: 'xhigh',
        temperature: 0.25,
        builtin_tools: ['ask_user'],
        fallbacks: [{ provider: backup, model: 'small' }],
      },
    },
  ]);
});

test('a save keeps every field that it was loaded with, and tests no model again', async ({ page, outside }) => {
  const org = await Org.create();
  const provider = await addProvider(org, outside);
  const runtime = {
    kind: 'llm',
    provider,
    model: 'large',
    max_output_tokens: 64_000,
    tool_budget: 0,
    output_schema: { type: 'object' },
    reasoning_effort: 'none',
    temperature: 0,
    builtin_tools: [],
    fallbacks: ['small', 'cold', 'wordy', 'unlisted'].map((model) => ({ provider, model })),
  };
  const stored = await openSettings(page, org, runtime);
  await expect(button(page, 'Add fallback')).toBeDisabled();
  await field(page, 'Instructions').fill('Be brief.');
  await saveAgent(page);
  expect(await stored()).toEqual({ ...runtime, instructions: 'Be brief.' });
  expect(outside.vendor.requests).toEqual([]);

  await button(page, 'Test connection').click();
  const connection = section(page, 'Connection');
  await expect(connection.getByRole('status')).toContainText(['large', 'small', 'wordy', 'unlisted']);
  await expect(connection.getByRole('alert')).toContainText(/cold: .*Unsupported parameter: temperature/);
  await checkLooks(page, 'a model with fallbacks');

  await field(page, 'Reasoning effort').selectOption("The model's own");
  await field(page, 'Temperature').clear();
  await field(page, 'Built-in tools').selectOption('auto');
  await saveAgent(page);
  const unset = { reasoning_effort: undefined, temperature: undefined, builtin_tools: undefined };
  expect(await stored()).toEqual({ ...runtime, instructions: 'Be brief.', ...unset });
  await expect(connection.getByRole('alert')).toBeHidden();
});

test('neither a failed list nor a failed test keeps a name from being saved', async ({ page, outside, faults }) => {
  const org = await Org.create();
  outside.vendor.listsModels = false;
  const stored = await openSettings(page, org, { provider: await addProvider(org, outside), model: 'large' });
  await expect(modelName(page)).toHaveAccessibleDescription(/could not be listed.*No such route/);
  outside.vendor.listsModels = true;
  expectUnlisted(faults);

  await typeModel(page, 'next-year');
  await field(page, 'Instructions').fill('Be brief.');
  await button(page, 'Save').click();
  await expectRefused(modelName(page), /Save again to keep it anyway.*does not exist/);
  expect(await stored()).toMatchObject({ model: 'large' });
  await saveAgent(page);
  expect(await stored()).toMatchObject({ model: 'next-year', instructions: 'Be brief.' });
});

test('a slow test loses no edit, whether the user types on, skips it or leaves', async ({ page, outside }) => {
  const org = await Org.create();
  const stored = await openSettings(page, org, { provider: await addProvider(org, outside), model: 'large' });
  async function startSaving(model: string) {
    const release = outside.vendor.hold();
    await typeModel(page, model);
    await button(page, 'Save').click();
    await expect(page.getByText('Testing the model')).toBeVisible();
    return release;
  }

  let release = await startSaving('small');
  await field(page, 'Instructions').fill('Typed meanwhile.');
  release();
  await expect.poll(stored).toMatchObject({ model: 'small', instructions: 'Typed meanwhile.' });
  await expect(button(page, 'Save')).toHaveAttribute('aria-busy', 'false');

  release = await startSaving('missing');
  await button(page, 'Save without waiting').click();
  await expect.poll(stored).toMatchObject({ model: 'missing' });
  release();
  await expect(page.getByRole('alert')).toContainText('The model missing does not exist');
  await expect(button(page, 'Save')).toHaveAttribute('aria-busy', 'false');

  release = await startSaving('cold');
  await follow(page, 'Agent', 'Guardrails');
  await expect.poll(stored).toMatchObject({ model: 'cold' });
  release();
});

test('the model for A2A calls is tested before it is saved too', async ({ page, outside }) => {
  const org = await Org.create();
  await openSettings(page, org, { provider: await addProvider(org, outside), model: 'large', temperature: 1 });
  await follow(page, 'Agent', 'Integrate');
  const form = section(page, 'Knowledge and models');
  await field(form, 'Model for A2A calls').fill('cold');
  await button(form, 'Save').click();
  await expectRefused(field(form, 'Model for A2A calls'), /Unsupported parameter: temperature/);
});

test("an owner reads the provider's own words about a failure, and a member does not", async ({ page, outside }) => {
  const org = await Org.create();
  const provider = await addProvider(org, outside, 'openai', 'sk-revoked-0123456789');
  const slug = await org.agent('Clerk', { kind: 'llm', provider, model: 'large' });
  async function expectDetail(scope: Locator) {
    const detail = scope.getByRole('group', { name: 'Error detail' });
    await expect(detail).toContainText('Incorrect API key provided');
    await expect(detail).toContainText(MARKUP);
    await expect(detail).not.toContainText('sk-revoked');
  }

  const log = await chat(page, await org.join('member'), org, slug);
  await expect(log.getByRole('alert')).toBeVisible();
  await expect(log).not.toContainText('Incorrect');
  await expect((await openTask(page)).getByRole('alert')).toBeVisible();
  await expect(page.getByRole('main')).not.toContainText('Incorrect');

  await openAs(page, org.token, page.url());
  await expectDetail(section(page, 'Why it failed'));
  await expectDetail(await chat(page, org.token, org, slug));
  await page.reload();
  await expectDetail(log);
  await checkLooks(page, 'a failed chat');
});

for (const kind of ['openai', 'anthropic']) {
  test(`an answer that an ${kind} model cut off keeps its text beside the failure`, async ({ page, outside }) => {
    const org = await Org.create();
    const provider = await addProvider(org, outside, kind);
    const log = await chat(page, org.token, org, await org.agent('Clerk', { kind: 'llm', provider, model: 'wordy' }));
    async function expectCutOff() {
      await expect(log.getByRole('alert')).toContainText('The answer was cut off');
      await expect(log.getByText(CUT_OFF_TEXT, { exact: true })).toBeVisible();
    }
    await expectCutOff();
    await page.reload();
    await expectCutOff();

    await expect(await openTask(page)).toContainText('The answer was cut off');
    await expect(section(page, 'Unfinished answer')).toContainText(CUT_OFF_TEXT);
    if (kind === 'openai') await checkLooks(page, 'a cut-off task');
  });
}
