import { expect } from '@playwright/test';
import { Api, Org, platform, uniqueEmail } from './support/api';
import { button, openAs, row, test } from './support/fixtures';
import { checkLooks } from './support/looks';
import { addClerk } from './support/scenario';

test('the audit log names people and things, and shows what changed', async ({ page, outside }) => {
  const org = await Org.create();
  const { slug, id: key } = await addClerk(org, outside);
  const email = uniqueEmail('bo');
  const user = await new Api(await org.join('member', email)).call('GET', '/me');
  await org.call('PATCH', `/members/${user.id}`, { role: 'finance' });
  await org.call('DELETE', `/members/${user.id}`);
  const base = await org.call('POST', '/knowledge-bases', { name: 'Handbook' });
  await org.call('PATCH', `/agents/${slug}/a2a`, { knowledge_base: base.id, rate_limit: 5 });
  await org.call('PUT', `/agents/${slug}/grants/${key}`, { monthly_budget_micros: 2_500_000 });
  const { runtime } = await org.call<{ runtime: object }>('GET', `/agents/${slug}`);
  await org.call('PATCH', `/agents/${slug}`, { runtime: { ...runtime, model: 'small' }, guardrails: [] });
  await org.call('DELETE', `/agents/${slug}`);

  await openAs(page, org.token, org.page('audit'));
  const entry = (title: string) => row(page, 'Audit log', title).first();
  await expect(entry('Agent deleted')).toContainText('Support desk');
  await expect(entry('Member role changed')).toContainText(`${email}Role: Member → Finance`);
  await expect(entry('Member removed')).toContainText(email);
  await expect(entry('Grant set')).toContainText('Storefront on Support deskMonthly budget: None → $2.50');
  await expect(entry('A2A settings')).toContainText('Requests a minute: 60 → 5');
  await expect(entry('A2A settings')).toContainText('Knowledge base: None → Handbook');
  await expect(page.getByRole('table')).not.toContainText(new RegExp(`[0-9a-f]{8}-[0-9a-f]{4}-|${slug}|micros|_`));
  await checkLooks(page, 'the audit log');

  await button(page, 'Agent updated').click();
  await expect(row(page, 'What changed', 'Model').getByRole('cell')).toHaveText(['Model', 'large', 'small']);
  await expect(row(page, 'What changed', 'Guardrails')).toContainText(/shop\/refund.*None$/);
  await checkLooks(page, 'an audit entry');
});

test("the platform's log says who deleted an organization", async ({ page }) => {
  const owner = uniqueEmail('ada');
  const org = await Org.create('Short-lived', owner);
  await org.call('DELETE', '');
  await openAs(page, platform.token, '/#/platform/audit');
  await expect(row(page, 'Audit log', owner)).toContainText('Organization deletedShort-lived');
  await checkLooks(page, 'a deleted organization');
});
