import react from '@vitejs/plugin-react';
import { defineConfig } from 'vite';

export default defineConfig({
  // The public URL can have a path prefix.
  base: './',
  plugins: [react()],
  // The server replaces this in each response.
  html: { cspNonce: '__CSP_NONCE__' },
  build: {
    // The content security policy allows no fonts from data: URLs.
    assetsInlineLimit: 0,
    rolldownOptions: {
      // The built files are committed, so keep the libraries in files that a change to a page leaves alone.
      output: {
        codeSplitting: {
          groups: [
            { name: 'react', test: /node_modules\/(react|react-dom|react-router|scheduler|@tanstack)\//, priority: 3 },
            { name: 'components', test: /node_modules\/(@mantine\/(?!charts)|lucide-react\/)/, priority: 2 },
            { name: 'charts', test: /node_modules\/(@mantine\/charts|recharts)\//, priority: 1 },
            { name: 'markdown', test: /node_modules\/(react-markdown\/|remark-)/, priority: 1 },
          ],
        },
      },
    },
  },
  server: { proxy: { '/api': 'http://127.0.0.1:8080' } },
});
