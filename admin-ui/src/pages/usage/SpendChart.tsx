import { money } from '../../lib/money';
import { SOURCE_NAMES } from '../../ui/badges';
import { ChartSection } from '../../ui/ChartSection';
import { buckets, isDaily } from './buckets';
import type { Range } from './range';
import { sum, type Row } from './rows';

const SERIES = Object.entries(SOURCE_NAMES).map(([name, label]) => ({ name, label, color: `var(--source-${name})` }));

/** `rows` are grouped by day and source. */
export function SpendChart({ range, rows }: { range: Range; rows: Row[] }) {
  function spend(some: Row[], source: string) {
    const ofSource = some.filter((row) => row.source === source);
    return sum(ofSource, 'cost_micros');
  }
  return (
    <ChartSection
      title="Spend over time"
      description={`By source, for each UTC ${isDaily(range) ? 'day' : 'month'}`}
      kind="bars"
      series={SERIES}
      points={buckets(range, rows).map(({ label, rows }) => ({
        label,
        ...Object.fromEntries(SERIES.map(({ name }) => [name, spend(rows, name)])),
      }))}
      overall={(source) => spend(rows, source)}
      format={money}
      empty={rows.length === 0}
    />
  );
}
