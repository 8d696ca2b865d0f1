import { expect } from '@playwright/test';
import { Org, platform } from './support/api';
import { button, expectRefused, field, follow, openAs, row, submit, test } from './support/fixtures';
import { checkLooks } from './support/looks';
import { checkOut, exported } from './support/money';

test('a payer is told how each payment went, and the platform admin settles what is left', async ({ page }) => {
  const org = await Org.create('Short Lived');
  const main = page.getByRole('main');
  const balance = page.getByRole('definition').first();
  await openAs(page, org.token, org.page('billing'));

  await test.step('only a payment adds funds', async () => {
    await button(page, 'Add funds').click();
    for (const [amount, refusal] of [
      ['1.005', /whole cents/],
      ['0.49', /\$0\.50/],
    ] as const) {
      await field(page, 'Amount').fill(amount);
      await button(page, 'Continue to payment').click();
      await expectRefused(field(page, 'Amount'), refusal);
    }
    await button(page, 'Cancel').click();
    for (const [amount, choice, outcome] of [
      ['1', 'Cancel', 'The payment of $1.00 was cancelled'],
      ['2', 'Expire', 'The page for paying $2.00 has expired'],
      ['3', 'Debit', 'Your payment of $3.00 is processing'],
    ] as const) {
      await checkOut(page, amount, choice);
      await expect(main).toContainText(outcome);
      await expect(balance).toHaveText('$5.00');
    }
  });

  await test.step('a refund takes what it can', async () => {
    const refund = await checkOut(page, '10', 'Pay');
    await expect(balance).toHaveText('$15.00');
    await platform.call('POST', `/orgs/${org.id}/corrections`, { amount_micros: -12_000_000, reference: 'Spent' });
    await refund(1000);
    await follow(page, 'Billing', 'Top-ups');
    await expect(page.locator('td[data-label=Status]')).toHaveText(['Paid', 'Processing', 'Expired', 'Not finished']);
  });

  await test.step('the books outlive the organization', async () => {
    await platform.call('POST', `/orgs/${org.id}/credits`, { amount_micros: 4_000_001, reference: 'Goodwill' });
    await openAs(page, platform.token, '/#/platform/invitations');
    await org.call('DELETE', '');
    await follow(page, 'Main', 'Top-ups');
    await field(page, 'Show').selectOption('unrecovered');
    const topUp = row(page, 'Top-ups', 'Short Lived (deleted)');
    await expect(topUp.locator('[data-numeric]')).toHaveText(['$10.00', '$10.00', '', '$3.00', '$7.00']);
    await checkLooks(page, 'platform top-ups');
    await follow(page, 'Main', 'Deleted');
    await expect(row(page, 'Deleted organizations', org.id)).toContainText('$4.000001');
    await checkLooks(page, 'deleted organizations');
    await row(page, 'Deleted organizations', org.id).getByRole('link').click();
    await button(page, 'Record refund').click();
    await field(page, 'Amount').fill('5');
    await field(page, 'Reference').fill('transfer-88');
    await button(page.getByRole('dialog'), 'Record refund').click();
    await expectRefused(field(page, 'Amount'), /\$4\.000001/);
    await field(page, 'Amount').fill('4.000001');
    await submit(page, 'Record refund');
    await expect(row(page, 'Ledger', 'transfer-88').locator('[data-numeric]')).toHaveText(['-$4.000001', '$0.000000']);
    await expect(balance).toHaveText('$0.00');
    await checkLooks(page, 'deleted books');
    await follow(page, 'Books', 'Statements');
    expect(await exported(page, 'Statement')).toContain('transfer-88');
    await follow(page, 'Books', 'Usage');
    await expect(main).toContainText('Nothing ran in this period');
  });
});
