// The mail that Portico has sent, from Mailpit.

import { expect } from '@playwright/test';

async function read<Reply>(path: string) {
  return (await (await fetch(`${process.env.MAILPIT_URL}/api/v1/${path}`)).json()) as Reply;
}

/** Waits for a mail, and gives the link in it. */
export async function mailedLink(to: string, subject: string) {
  const query = new URLSearchParams({ query: `to:${to} subject:"${subject}"` }).toString();
  const find = async () => (await read<{ messages: { ID: string }[] }>(`search?${query}`)).messages[0]?.ID;
  await expect.poll(find, { intervals: [200] }).toBeDefined();
  const { Text } = await read<{ Text: string }>(`message/${await find()}`);
  return /http\S+/.exec(Text)?.[0] ?? '';
}
