import { defineConfig } from '@playwright/test';

// Generous, because it only bounds a failure: nothing here measures speed.
const PATIENCE_MS = 45_000;

const DISABLED_FEATURES = [
  // Even when headless, Chromium loads these two pages of its address bar for each test, which takes about a second.
  'WebUIOmniboxPopup',
  'WebUIOmniboxAimPopup',
  // This list replaces Playwright's own. These are the ones from it that keep the browser steady and off the network.
  'AimEnabled',
  'AvoidUnnecessaryBeforeUnloadCheckSync',
  'DestroyProfileOnBrowserClose',
  'HttpsUpgrades',
  'MediaRouter',
  'NetworkTimeServiceQuerying',
  'OptimizationHints',
  'PaintHolding',
  'PreconnectToSearch',
];

export default defineConfig({
  // Files run side by side, so only platform.spec.ts and runtimes.spec.ts change what organizations share.
  workers: 2,
  forbidOnly: true,
  reporter: 'list',
  timeout: 8 * PATIENCE_MS,
  expect: { timeout: PATIENCE_MS },
  use: {
    baseURL: process.env.PORTICO_URL,
    actionTimeout: PATIENCE_MS,
    navigationTimeout: PATIENCE_MS,
    screenshot: 'only-on-failure',
    permissions: ['clipboard-read', 'clipboard-write'],
    // axe would otherwise measure colours halfway through a transition.
    contextOptions: { reducedMotion: 'reduce' },
    launchOptions: {
      executablePath: process.env.CHROMIUM,
      args: ['--disable-gpu', '--disable-quic', '--no-proxy-server', `--disable-features=${DISABLED_FEATURES.join()}`],
    },
  },
});
