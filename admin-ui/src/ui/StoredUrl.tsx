import { Muted } from './values';

export const SEALED_URL_HINT =
  'The rest of the URL is stored encrypted, as it may hold a credential. Leave this as it is to keep it.';

export const WEBHOOK_URL_HINT =
  'A path that may hold a credential is hidden once saved, and kept until you change this.';

/** Of a URL that is sealed, the server gives only the origin. */
export const StoredUrl = ({ url, sealed }: { url: string; sealed: boolean }) => (
  <>
    <code>{url}</code> {sealed && <Muted>(the rest is hidden)</Muted>}
  </>
);
