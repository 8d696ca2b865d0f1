import { expect, type Page } from '@playwright/test';
import { button, field } from './fixtures';

export async function say(page: Page, text: string) {
  await expect(button(page, 'Send')).toBeEnabled();
  await field(page, 'Message').fill(text);
  await page.keyboard.press('Enter');
}

/** The next message reaches Portico, and the browser hears its answer only as far as `upTo`, or else not at all. */
export async function cutNextAnswer(page: Page, upTo?: string) {
  await page.route(
    '**/chat',
    async (route) => {
      const request = route.request();
      const answer = await fetch(request.url(), {
        method: 'POST',
        headers: request.headers(),
        body: request.postData(),
      });
      let body = '';
      const chunks = answer.body?.pipeThrough(new TextDecoderStream()).getReader();
      for (let next = await chunks?.read(); next?.value; next = await chunks?.read()) {
        body += next.value;
        if (upTo && body.includes(upTo)) break;
      }
      await chunks?.cancel();
      await (upTo ? route.fulfill({ contentType: 'text/event-stream', body }) : route.abort());
    },
    { times: 1 },
  );
}
