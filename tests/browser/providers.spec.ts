import { expect } from '@playwright/test';
import { Org } from './support/api';
import { button, expectRefused, expectUnlisted, field, openAs, rowAction, submit, test } from './support/fixtures';
import { checkLooks } from './support/looks';
import { VENDOR_KEY } from './support/model';
import { MARKUP } from './support/shop';

/** Each vendor, its URL, and whether it is of the kind that has a choice of API. */
const PRESETS: [string, string, boolean][] = [
  ['OpenAI', 'https://api.openai.com/v1', true],
  ['Azure OpenAI', '', true],
  ['Azure Foundry', '', true],
  ['Claude on Azure Foundry', '', false],
  ['Anthropic', 'https://api.anthropic.com', false],
  ['Gemini', 'https://generativelanguage.googleapis.com/v1beta/openai', true],
  ['DeepSeek', 'https://api.deepseek.com/v1', true],
  ['Mistral', 'https://api.mistral.ai/v1', true],
  ['Groq', 'https://api.groq.com/openai/v1', true],
  ['xAI', 'https://api.x.ai/v1', true],
  ['OpenRouter', 'https://openrouter.ai/api/v1', true],
  ['vLLM', 'http://localhost:8000/v1', true],
  ['Ollama', 'http://localhost:11434/v1', true],
  ['llama.cpp', 'http://localhost:8080/v1', true],
];

// This form is never sent, as that would call a real vendor.
test("a vendor's preset fills in the form, and leaves a typed name alone", async ({ page }) => {
  const org = await Org.create();
  const dialog = page.getByRole('dialog');
  await openAs(page, org.token, org.page('providers'));
  await button(page, 'Add provider').click();
  for (const [vendor, url, choosesApi] of PRESETS) {
    await field(dialog, 'Vendor').selectOption(vendor);
    await expect(field(dialog, 'Name')).toHaveValue(vendor);
    await expect(field(dialog, 'Base URL')).toHaveValue(url);
    await expect(field(dialog, 'API')).toBeVisible({ visible: choosesApi });
  }
  await field(dialog, 'Name').fill('Ours');
  await field(dialog, 'Vendor').selectOption('Azure OpenAI');
  await expect(field(dialog, 'Name')).toHaveValue('Ours');
  await expect(field(dialog, 'Base URL')).toHaveAccessibleDescription(/target URI/);
  await checkLooks(page, 'a preset');
});

for (const [kind, path] of [
  ['openai', '/vendor/v1'],
  ['anthropic', '/vendor'],
] as const) {
  test(`a wrong key shows once an ${kind} provider is saved, and is put right`, async ({ page, outside, faults }) => {
    const org = await Org.create();
    const dialog = page.getByRole('dialog');
    await openAs(page, org.token, org.page('providers'));
    await button(page, 'Add provider').click();
    await field(dialog, 'Name').fill('Models');
    await field(dialog, 'Kind').selectOption(kind);
    await field(dialog, 'Base URL').fill(outside.url + path);
    await field(dialog, 'API key').fill('sk-wrong-0123456789');
    await button(dialog, 'Add provider').click();
    await expect(dialog.getByRole('alert')).toContainText('Incorrect API key provided');
    await expect(dialog.getByRole('alert')).toContainText(MARKUP);
    await expect(dialog).not.toContainText('sk-wrong');
    expectUnlisted(faults);

    await button(dialog, 'Edit').click();
    await field(dialog, 'API key').fill(VENDOR_KEY);
    await button(dialog, 'Save').click();
    const models = dialog.getByRole('group', { name: 'Models' }).getByRole('button');
    await expect(models).toHaveText(['cold', 'large', 'small', 'wordy']);
    await button(dialog, 'large').click();
    await expect(dialog).toContainText('large: The model answered');
    if (kind === 'openai') await checkLooks(page, "a provider's models");
    await submit(page, 'Done');
    expect(await org.list('/providers')).toMatchObject([{ kind, has_api_key: true }]);

    await button(page, 'List and test').click();
    await field(dialog, 'Model name').fill('LAR');
    await expect(models).toHaveText(['large']);
    await page.keyboard.press('Enter');
    await expect(dialog.getByRole('alert')).toContainText('The model LAR does not exist');
    // A result is about one name.
    await field(dialog, 'Model name').fill('unlisted');
    await expect(dialog.getByRole('alert')).toBeHidden();
    await button(dialog, 'Test').click();
    await expect(dialog).toContainText('unlisted: The model answered');
  });
}

test("a provider's API, headers and query are sent, and outlast an edit", async ({ page, outside }) => {
  const org = await Org.create();
  const dialog = page.getByRole('dialog');
  async function saveAndExpect(label: string, project: string) {
    await button(dialog, label).click();
    await button(dialog, 'small').click();
    await expect(dialog).toContainText('small: The model answered');
    expect(outside.vendor.requests.pop()).toMatchObject({
      url: '/vendor/v1/responses?api-version=preview',
      headers: { 'x-project': project },
    });
  }
  await openAs(page, org.token, org.page('providers'));
  await button(page, 'Add provider').click();
  await field(dialog, 'Name').fill('Gateway');
  await field(dialog, 'Base URL').fill(`${outside.url}/vendor/v1?api-version=preview`);
  await field(dialog, 'API key').fill(VENDOR_KEY);
  await field(dialog, 'API').selectOption('Responses');
  await button(dialog, 'Add header').click();
  await field(dialog, 'Header').fill('X-Project');
  await field(dialog, 'Value').fill('blue');
  await saveAndExpect('Add provider', 'blue');
  await expect(field(dialog, 'Model name')).toHaveAccessibleDescription(/deployment/);
  await submit(page, 'Done');

  await rowAction(page, 'Gateway', 'Edit');
  await field(dialog, 'Name').fill('Front');
  await saveAndExpect('Save', 'blue');
  await button(dialog, 'Edit').click();
  await dialog.getByRole('switch', { name: 'Keep the stored headers' }).press('Space');
  await field(dialog, 'Value').fill('green');
  await saveAndExpect('Save', 'green');
  expect(await org.list('/providers')).toMatchObject([{ name: 'Front', api: 'responses' }]);
});

test('a provider with no URL is not sent, as its key would go to the default vendor', async ({ page }) => {
  const org = await Org.create();
  const dialog = page.getByRole('dialog');
  await openAs(page, org.token, org.page('providers'));
  await button(page, 'Add provider').click();
  // It has no name either, so the server could not save it even if it were sent.
  await button(dialog, 'Add provider').click();
  await expectRefused(field(dialog, 'Base URL'), /Enter the URL/);
});
