import { expect, type Page } from '@playwright/test';
import axe from 'axe-core';

const DESKTOP = { width: 1280, height: 720 };
const PHONE = { width: 375, height: 720 };

/** The only rules whose results can differ between light and dark. */
const COLOUR_RULES = ['color-contrast', 'link-in-text-block'];

async function seriousViolations(page: Page, colorScheme: 'light' | 'dark') {
  await page.emulateMedia({ colorScheme });
  await expect(page.locator('html')).toHaveAttribute('data-mantine-color-scheme', colorScheme);
  // Once for each document, since compiling axe takes longer than running it.
  if (!(await page.evaluate(() => 'axe' in window))) await page.evaluate(axe.source);
  return page.evaluate(
    async (runOnly) => {
      // A colour halfway through a transition is neither scheme's.
      document.getAnimations().forEach((animation) => animation.cancel());
      const { violations } = await (window as unknown as { axe: typeof axe }).axe.run({
        ...runOnly,
        resultTypes: ['violations'],
        preload: false,
      });
      return violations
        .filter(({ impact }) => impact === 'serious' || impact === 'critical')
        .flatMap(({ id, nodes }) => nodes.map(({ html, failureSummary }) => `${id}: ${html} ${failureSummary}`));
    },
    colorScheme === 'dark' ? { runOnly: COLOUR_RULES } : {},
  );
}

/** A table's frame would clip it, and so hide it from the page's own width. */
const tooWide = (page: Page) =>
  page.evaluate(() =>
    [document.documentElement, ...document.querySelectorAll('div:has(> table)')]
      .filter((element) => element.scrollWidth > element.clientWidth)
      .map((element) => element.querySelector('table')?.ariaLabel ?? element.tagName),
  );

/** For a person to look at. */
async function screenshot(page: Page, name: string) {
  const folder = process.env.SCREENSHOTS;
  if (folder) await page.screenshot({ path: `${folder}/${name.replace(/\W+/g, '-')}.png`, fullPage: true });
}

/** Checks what is on screen with axe, in light and in dark, and that it fits a phone. */
export async function checkLooks(page: Page, name: string) {
  for (const scheme of ['light', 'dark'] as const) {
    expect.soft(await seriousViolations(page, scheme), `${name}, ${scheme}`).toEqual([]);
    await screenshot(page, `${name}, ${scheme}`);
  }
  await page.setViewportSize(PHONE);
  await expect.poll(() => tooWide(page), `${name}, on a phone`).toEqual([]);
  await screenshot(page, `${name}, phone`);
  await page.setViewportSize(DESKTOP);
}
