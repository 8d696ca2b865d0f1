import { test as base, expect, type Locator, type Page } from '@playwright/test';
import { Outside } from './outside';

export const test = base.extend<{ outside: Outside; faults: string[] }>({
  /** It starts first so that it stops last, or a page's last request could fail as a fault. */
  outside: [
    // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern.
    async ({}, use) => {
      const outside = new Outside();
      await outside.start();
      await use(outside);
      outside.stop();
    },
    { auto: true },
  ],

  /** Every test fails on an uncaught error, a breach of the content security policy, or an answer of 403 or 5xx. */
  faults: [
    async ({ context }, use) => {
      const faults: string[] = [];
      await context.addInitScript(() => {
        addEventListener('securitypolicyviolation', (event) =>
          console.error(`CSP: ${event.violatedDirective} ${event.blockedURI}`),
        );
      });
      context.on('weberror', (error) => faults.push(String(error.error().stack)));
      context.on('console', (message) => {
        // Chromium logs each refusal, and tests ask for some.
        if (message.type() === 'error' && !message.text().startsWith('Failed to load resource'))
          faults.push(message.text());
      });
      context.on('response', (response) => {
        if (response.status() === 403 || response.status() >= 500)
          faults.push(`${response.status()} ${response.url()}`);
      });
      await use(faults);
      expect(faults).toEqual([]);
    },
    { auto: true },
  ],
});

/** Takes from a test's faults the answer that it brought about on purpose: a list of models that failed. */
export function expectUnlisted(faults: string[]) {
  expect(faults.splice(0)).toEqual([expect.stringMatching(/^502 .*\/models$/)]);
}

/** Opens the console with a login, where its own form would have put it. */
export async function openAs(page: Page, token: string, address: string) {
  await page.goto('/health');
  await page.evaluate((token) => localStorage.setItem('portico:/:login', token), token);
  await page.goto(address);
}

type Scope = Page | Locator;

export const button = (scope: Scope, name: string) => scope.getByRole('button', { name, exact: true });

export const field = (scope: Scope, label: string) => scope.getByLabel(label, { exact: true });

export const modelName = (scope: Scope) => scope.getByRole('combobox', { name: 'Model name' });

export const section = (scope: Scope, name: string) => scope.getByRole('region', { name, exact: true });

export const row = (page: Page, table: string, text: string) =>
  page.getByRole('table', { name: table, exact: true }).getByRole('row').filter({ hasText: text });

/** Follows a link of the main navigation, or of a page's tabs. */
export const follow = (page: Page, navigation: string, name: string) =>
  page.getByRole('navigation', { name: navigation }).getByRole('link', { name }).click();

export async function rowAction(page: Page, name: string, action: string) {
  await button(page, `Actions for ${name}`).click();
  await page.getByRole('menuitem', { name: action, exact: true }).click();
}

/** Presses a dialog's button, and waits for the server to accept. */
export async function submit(page: Page, label: string) {
  const dialog = page.getByRole('dialog');
  await button(dialog, label).click();
  await expect(dialog).toBeHidden();
}

/** Takes an action of a row's menu that asks first. */
export async function confirmRowAction(page: Page, name: string, action: string) {
  await rowAction(page, name, action);
  await submit(page, action);
}

/** Presses the button of a form that stays on the page, and waits for the server to accept. */
export async function save(scope: Scope, label = 'Save') {
  const press = button(scope, label);
  const [response] = await Promise.all([
    press.page().waitForResponse((response) => response.request().method() !== 'GET'),
    press.click(),
  ]);
  await expect(press).toHaveAttribute('aria-busy', 'false');
  expect(response.status(), response.url()).toBeLessThan(300);
}

/** Presses a copy button, and gives what reached the clipboard. */
export async function copied(scope: Scope, label: string) {
  const copy = button(scope, `Copy ${label}`);
  const read = () => copy.evaluate(() => navigator.clipboard.readText());
  await copy.evaluate(() => navigator.clipboard.writeText(''));
  await copy.click();
  await expect.poll(read).not.toBe('');
  return read();
}

export async function expectRefused(input: Locator, message: RegExp) {
  await expect(input).toHaveAttribute('aria-invalid', 'true');
  await expect(input).toHaveAccessibleDescription(message);
  await expect(input).toBeFocused();
}
