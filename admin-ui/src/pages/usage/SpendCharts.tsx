import { money } from '../../lib/money';
import { SOURCE_NAMES } from '../../ui/badges';
import { ChartSection } from '../../ui/ChartSection';
import { CHARGE, knownCost } from '../../ui/costs';
import { buckets, isDaily } from './buckets';
import type { Range } from './range';
import { modelCosts, sum, type Row } from './rows';

const SERIES = Object.entries(SOURCE_NAMES).map(([name, label]) => ({ name, label, color: `var(--source-${name})` }));

interface Props {
  range: Range;
  /** Grouped by day and source. */
  rows: Row[];
}

interface ChartProps extends Props {
  title: string;
  what: string;
  /** Null if it is not known. */
  amount: (rows: Row[]) => number | null;
}

function BySource({ range, rows, title, what, amount }: ChartProps) {
  const spend = (some: Row[], source: string) => amount(some.filter((row) => row.source === source));
  return (
    <ChartSection
      title={title}
      description={`${what}, by source, for each UTC ${isDaily(range) ? 'day' : 'month'}`}
      kind="bars"
      series={SERIES}
      points={buckets(range, rows).map(({ label, rows }) => ({
        label,
        ...Object.fromEntries(SERIES.map(({ name }) => [name, spend(rows, name) ?? undefined])),
      }))}
      overall={(source) => spend(rows, source)}
      format={money}
      empty={rows.length === 0}
    />
  );
}

/** Each cost has its own chart, since one is often a hundred times the other. */
export function SpendCharts(props: Props) {
  return (
    <>
      <BySource {...props} title="Spend over time" what={CHARGE} amount={(rows) => sum(rows, 'cost_micros')} />
      {sum(props.rows, 'provider_cost_micros') > 0 && (
        <BySource
          {...props}
          title="Model cost over time"
          what="What providers charge"
          amount={(rows) => knownCost(modelCosts(rows))}
        />
      )}
    </>
  );
}
