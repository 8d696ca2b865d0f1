import { Button } from '@mantine/core';
import { useEffect, useEffectEvent, useRef, useState } from 'react';
import { Link } from 'react-router';
import { Entry } from '../../shell/Entry';
import { Loading, Notice } from '../../ui/feedback';

/** A step of a sign-in. It runs once, as its page opens, and leaves that page unless it fails. */
export function Step({ run, retry }: { run: () => Promise<void>; retry: () => void }) {
  const [failure, setFailure] = useState<string>();
  const begun = useRef(false);
  const begin = useEffectEvent(() => run().catch((error: Error) => setFailure(error.message)));
  useEffect(() => {
    if (!begun.current) void begin();
    begun.current = true;
  }, []);
  if (!failure) {
    return (
      <Entry title="Signing you in">
        <Loading />
      </Entry>
    );
  }
  return (
    <Entry title="The sign-in failed" footer={<Link to="/">Go to Portico</Link>}>
      <Notice tone="bad">{failure}</Notice>
      <Button variant="default" onClick={retry}>
        Try again
      </Button>
    </Entry>
  );
}
