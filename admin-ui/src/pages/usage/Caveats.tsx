import { plural } from '../../lib/text';
import { Notice } from '../../ui/feedback';
import { sum, type Row } from './rows';

/** What the totals of these rows leave out, or take on trust. */
export function Caveats({ rows }: { rows: Row[] }) {
  const unpriced = sum(rows, 'unpriced_runs');
  const reported = sum(rows, 'self_reported_runs');
  const estimated = sum(rows, 'estimated_runs');
  return (
    <>
      {unpriced > 0 && (
        <Notice tone="warn">
          The model cost leaves out {plural(unpriced, 'run')} whose model had no known price. Prices that are set on a
          provider count for later runs.
        </Notice>
      )}
      {reported > 0 && (
        <Notice>
          The tokens of {plural(reported, 'run')} are self-reported: they are a remote agent&apos;s own word.
        </Notice>
      )}
      {estimated > 0 && (
        <Notice>
          Portico estimated the tokens of {plural(estimated, 'run')}, for which the provider gave no count.
        </Notice>
      )}
    </>
  );
}
