import { expect, type Page } from '@playwright/test';
import { readFile } from 'node:fs/promises';
import { button, field } from './fixtures';

export async function exported(page: Page, format: string) {
  await button(page, 'Export').click();
  const [download] = await Promise.all([
    page.waitForEvent('download'),
    page.getByRole('menuitem', { name: format }).click(),
  ]);
  return readFile(await download.path(), 'utf8');
}

/** The rows of an export, by heading. */
export async function exportedRows(page: Page, format: string) {
  const lines = (await exported(page, format))
    .replace(/^\ufeff/, '')
    .trim()
    .split(/\r?\n/);
  const [headings = [], ...rows] = lines.map((line) =>
    [...line.matchAll(/(?:^|,)("(?:[^"]|"")*"|[^,]*)/g)].map(([, cell = '']) =>
      cell.replace(/^"|"$/g, '').replaceAll('""', '"'),
    ),
  );
  return rows.map((cells) => Object.fromEntries(headings.map((heading, index) => [heading, cells[index] ?? ''])));
}

/** Goes through the stand-in's Checkout. Gives a function that refunds the payment there. */
export async function checkOut(page: Page, dollars: string, choice: 'Pay' | 'Debit' | 'Expire' | 'Cancel') {
  await button(page, 'Add funds').click();
  await field(page, 'Amount').fill(dollars);
  await button(page, 'Continue to payment').click();
  await expect(page).toHaveTitle('Checkout');
  const refunds = page.url().replace('/pay/', '/refund/');
  await page.getByRole('link', { name: choice }).click();
  await expect(page).toHaveTitle(/^Billing/);
  return async (cents: number) => expect((await fetch(`${refunds}/${cents}`, { method: 'POST' })).status).toBe(200);
}
