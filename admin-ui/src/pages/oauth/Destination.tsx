import { Notice } from '../../ui/feedback';
import { Facts } from '../../ui/values';

const isWeb = ({ protocol }: URL) => protocol === 'https:' || protocol === 'http:';

const isLoopback = ({ hostname }: URL) => /^(localhost|127(\.\d+){3}|\[::1])$/.test(hostname);

interface Props {
  clientId: string;
  redirectUri: string;
}

/** What tells a client from one that has taken its name. A URL's `host` is ASCII, so no look-alike letter can hide in it. */
export function Destination({ clientId, redirectUri }: Props) {
  const redirect = new URL(redirectUri);
  return (
    <>
      <Facts
        of={{
          'Published by': URL.canParse(clientId) ? <strong>{new URL(clientId).host}</strong> : null,
          'Your answer goes to': (
            <strong>{isWeb(redirect) ? redirect.host : `The app that opens ${redirect.protocol} links`}</strong>
          ),
        }}
      />
      {(!isWeb(redirect) || isLoopback(redirect)) && (
        <Notice tone="warn">
          That is a program on this computer, and Portico cannot tell which. Go on only if you have just asked it to
          connect.
        </Notice>
      )}
    </>
  );
}
