import { useState } from 'react';
import { useNavigate, useParams, useSearchParams } from 'react-router';
import { useAction } from '../api/queries';
import { Step } from '../shell/Step';
import { begunConsent, finishConsent, pageOf, startConsent, type UpstreamPath } from './consent';

const TITLES = { running: 'Connecting', failed: 'Connecting failed' };

/** Where the answer of a connector's or a remote agent's authorization server arrives. */
export function UpstreamCallbackPage() {
  const { resource = '' } = useParams();
  const [answer] = useSearchParams();
  const navigate = useNavigate();
  // Finishing forgets it, and a retry needs it.
  const [path] = useState(() => begunConsent(resource)?.path);
  const restart = useAction((path: UpstreamPath) => startConsent(resource, path));
  async function finish() {
    await navigate(await finishConsent(resource, answer), { replace: true });
  }
  return <Step titles={TITLES} run={finish} retry={path && (() => restart.mutate(path))} back={path && pageOf(path)} />;
}
