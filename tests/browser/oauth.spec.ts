import { expect, type Page } from '@playwright/test';
import { Org, PASSWORD, PORTICO, uniqueEmail } from './support/api';
import {
  button,
  confirmRowAction,
  copied,
  expectRefused,
  field,
  follow,
  openAs,
  row,
  rowAction,
  save,
  submit,
} from './support/fixtures';
import { Host } from './support/host';
import { CLIENT, signInAs, testWithProvider as test } from './support/identity';
import { checkLooks } from './support/looks';
import { MARKUP } from './support/shop';

const HELLO = { type: 'text', text: expect.stringContaining('Hello') };

async function orgWithTool(name: string, owner?: string) {
  const org = await Org.create(name, owner);
  const slug = await org.agent('Echo', { kind: 'echo' });
  await org.call('PATCH', `/agents/${slug}/a2a`, { mcp: true });
  return { org, slug, key: await org.key('Hosts', [slug]) };
}

async function logInAs(page: Page, email: string) {
  await field(page, 'Email').fill(email);
  await field(page, 'Password').fill(PASSWORD);
  await button(page, 'Log in').click();
}

/** Presses a button of the consent page, and gives the address that the host gets. */
async function answer(page: Page, label: string) {
  await button(page, label).click();
  await page.waitForURL((url) => url.pathname === '/callback');
  return page.url();
}

test('an admin adds a client, and the official MCP client is authorized by a member until they revoke it', async ({
  page,
  outside,
}) => {
  const { org, slug } = await orgWithTool('Acme');
  const bo = uniqueEmail('bo');
  await org.join('member', bo);
  const dialog = page.getByRole('dialog');
  await openAs(page, org.token, org.page('oauth'));

  const client = await test.step('add it, correct it, and rotate its secret', async () => {
    await button(page, 'New client').click();
    await field(dialog, 'Name').fill(MARKUP);
    await field(dialog, 'API key').selectOption('Hosts');
    await field(dialog, 'URI').fill('http://app.example.com/callback');
    await button(dialog, 'Create client').click();
    await expectRefused(field(dialog, 'URI'), /https/);
    await checkLooks(page, 'a new OAuth client');
    await field(dialog, 'URI').fill(`${outside.url}/elsewhere`);
    await button(dialog, 'Create client').click();
    const [client_id, first] = [await copied(dialog, 'Client ID'), await copied(dialog, 'Client secret')];
    await submit(page, 'Done');
    await rowAction(page, MARKUP, 'Edit');
    await field(dialog, 'URI').fill(`${outside.url}/callback`);
    await submit(page, 'Save');
    await rowAction(page, MARKUP, 'Rotate secret');
    await button(dialog, 'Rotate secret').click();
    const client_secret = await copied(dialog, 'Client secret');
    expect(client_secret).not.toBe(first);
    await submit(page, 'Done');
    return { client_id, client_secret };
  });

  const host = new Host(`${PORTICO}/api/v1/mcp`, outside.url, client);
  await test.step('sign in from the 401, deny, and then allow', async () => {
    await page.goto('/health');
    await page.evaluate(() => localStorage.clear());
    const address = await host.askToAuthorize();
    await page.goto(address);
    // A look at the other way in must not lose the request.
    await page.getByRole('link', { name: 'Sign in with single sign-on' }).click();
    await page.getByRole('link', { name: 'Log in with a password' }).click();
    await logInAs(page, bo);
    await expect(page.getByRole('heading')).toHaveText(`Authorize ${MARKUP}?`);
    await expect(page.getByRole('listitem')).toHaveText(['Echo']);
    await expect(page.getByRole('definition')).toHaveText([new URL(outside.url).host]);
    await expect(page.getByRole('status')).toContainText('a program on this computer');
    await checkLooks(page, 'consent');
    expect(await answer(page, 'Deny')).toContain('?error=access_denied&');
    expect(await org.list('/oauth-consents')).toEqual([]);

    await page.goto(address.replace('S256', 'plain'));
    await expect(page.getByRole('alert')).toContainText('PKCE is required');
    expect(await answer(page, 'Return to the app')).toContain('?error=invalid_request&');

    await page.goto(address);
    await host.finish(await answer(page, 'Allow'));
    expect(await host.call(slug, 'Hello')).toEqual(HELLO);
  });

  await test.step('the member revokes their own consent', async () => {
    await page.goto(org.page('oauth'));
    await expect(row(page, 'Consents', MARKUP)).toBeVisible();
    await expect(button(page, 'New client')).toBeHidden();
    await confirmRowAction(page, `${MARKUP} for ${bo}`, 'Revoke');
    await expect(page.getByText('No consents')).toBeVisible();
    await host.askToAuthorize();
  });

  await openAs(page, org.token, org.page('activity'));
  await expect(row(page, 'Tasks', `${MARKUP} for ${bo}`)).toContainText(/OAuth.*MCP|MCP.*OAuth/);
  await follow(page, 'Main', 'Audit log');
  await expect(row(page, 'Audit log', 'Consent revoked')).toContainText(`${MARKUP} for ${bo}`);
  await expect(row(page, 'Audit log', 'OAuth client created')).toContainText('API key: Hosts');
  await follow(page, 'Main', 'OAuth clients');
  await confirmRowAction(page, MARKUP, 'Delete');
  await expect(page.getByText('No OAuth clients yet')).toBeVisible();
});

test('a request from a client with a metadata document outlasts single sign-on', async ({
  page,
  outside,
  provider,
}) => {
  const [ada, cy, di] = [uniqueEmail('ada'), uniqueEmail('cy'), uniqueEmail('di')];
  const { org, slug } = await orgWithTool('Acme', ada);
  const { redirect_uri } = await org.call<{ redirect_uri: string }>('GET', '/sso');
  await provider.start(redirect_uri, { ada, cy, di });
  await org.call('PUT', '/sso', { issuer: provider.issuer, ...CLIENT, default_role: 'member' });
  const dialog = page.getByRole('dialog');
  await openAs(page, org.token, org.page('oauth'));
  await button(page, 'New client').click();
  await field(dialog, 'Name').fill('Editor');
  await field(dialog, 'API key').selectOption('Hosts');
  await dialog.getByRole('radio', { name: 'Metadata document' }).check();
  await field(dialog, 'Document URL').fill(`${outside.url}/client.json`);
  await button(dialog, 'Create client').click();
  await submit(page, 'Done');

  const host = new Host(`${PORTICO}/api/v1/a2a/agents/${slug}/mcp`, outside.url);
  const address = await host.askToAuthorize();
  await openAs(page, (await Org.create('Strangers')).token, address);
  await expect(page.getByRole('alert')).toContainText('This login cannot authorize it');
  await button(page, 'Use another account').click();
  await page.getByRole('link', { name: 'Sign in with single sign-on' }).click();
  await field(page, 'Sign-in link or organization ID').fill(org.id);
  await button(page, 'Continue').click();
  await signInAs(page, 'cy');
  await expect(page.getByRole('term')).toHaveText(['Published by', 'Your answer goes to']);
  await host.finish(await answer(page, 'Allow'));
  expect(await host.call(slug, 'Hello')).toEqual(HELLO);

  await openAs(page, org.token, org.page('oauth'));
  await expect(row(page, 'Consents', cy)).toContainText('Editor');
  await checkLooks(page, 'OAuth clients and consents');

  await test.step('a member with a password is sent to the provider, once that is required', async () => {
    const member = await org.join('member', di);
    await page.goto(org.page('sso'));
    await button(page, 'Sign in to test and link my account').click();
    await signInAs(page, 'ada');
    await page.getByRole('switch', { name: 'Require single sign-on' }).check();
    await save(page);
    await openAs(page, member, address);
    await expect(page.getByText('Acme requires single sign-on')).toBeVisible();
    await button(page, 'Sign in with single sign-on').click();
    await signInAs(page, 'di');
    expect(await answer(page, 'Allow')).toContain('?code=');
  });
});
