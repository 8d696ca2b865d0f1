import { Button } from '@mantine/core';
import { useEffect, useEffectEvent, useRef, useState } from 'react';
import { Link } from 'react-router';
import { Loading, Notice } from '../ui/feedback';
import { Entry } from './Entry';

interface Props {
  run: () => Promise<void>;
  retry?: () => void;
  titles?: { running: string; failed: string };
  /** The page that a failure links to. */
  back?: string;
}

const SIGN_IN = { running: 'Signing you in', failed: 'The sign-in failed' };

/** A step of a visit to another server. It runs once, as its page opens, and leaves that page unless it fails. */
export function Step({ run, retry, titles = SIGN_IN, back = '/' }: Props) {
  const [failure, setFailure] = useState<string>();
  const begun = useRef(false);
  const begin = useEffectEvent(() => run().catch((error: Error) => setFailure(error.message)));
  useEffect(() => {
    if (!begun.current) void begin();
    begun.current = true;
  }, []);
  if (!failure) {
    return (
      <Entry title={titles.running}>
        <Loading />
      </Entry>
    );
  }
  return (
    <Entry title={titles.failed} footer={<Link to={back}>Go to Portico</Link>}>
      <Notice tone="bad">{failure}</Notice>
      {retry && (
        <Button variant="default" onClick={retry}>
          Try again
        </Button>
      )}
    </Entry>
  );
}
