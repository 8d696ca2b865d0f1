import { longDay } from '../../lib/dates';
import { duration } from '../../lib/durations';
import { count } from '../../lib/text';
import { ChartSection } from '../../ui/ChartSection';
import { Loaded } from '../../ui/feedback';
import { buckets, isDaily } from '../usage/buckets';
import type { Range } from '../usage/range';
import { useStats, type StatsRow, type StatsScope } from './rows';

const OUTCOMES = [
  { name: 'ran', label: 'Ran without failing', color: 'var(--chart-first)' },
  { name: 'failed', label: 'Failed', color: 'var(--chart-bad)' },
  { name: 'refused', label: 'Refused', color: 'var(--chart-warn)' },
];

const TIMES = [
  { name: 'firstText', label: 'First text, median', color: 'var(--chart-second)' },
  { name: 'median', label: 'Median', color: 'var(--chart-first)' },
  { name: 'slow', label: '95th percentile', color: 'var(--chart-warn)' },
];

function outcomesOf(rows: StatsRow[]): Record<string, number> {
  const sum = (field: 'runs' | 'failed' | 'refused') => rows.reduce((all, row) => all + row[field], 0);
  return { ran: sum('runs') - sum('failed'), failed: sum('failed'), refused: sum('refused') };
}

const timesOf = (row?: StatsRow): Record<string, number | null | undefined> => ({
  firstText: row?.first_text_p50_ms,
  median: row?.p50_ms,
  slow: row?.p95_ms,
});

interface Props {
  scope: StatsScope & Range;
  days: StatsRow[];
}

function Outcomes({ scope, days }: Props) {
  return (
    <ChartSection
      title="Runs over time"
      description={`With the requests refused for funds or limits, for each UTC ${isDaily(scope) ? 'day' : 'month'}`}
      kind="bars"
      series={OUTCOMES}
      points={buckets(scope, days).map(({ label, rows }) => ({ label, ...outcomesOf(rows) }))}
      overall={(name) => outcomesOf(days)[name]}
      format={count}
      empty={false}
    />
  );
}

function Latency({ scope, days }: Props) {
  // Percentiles cannot be added up, so the whole period's are asked for, and a long range stays by day.
  const whole = useStats(scope).data?.[0];
  const points = isDaily(scope)
    ? buckets(scope, days).map(({ label, rows }) => ({ label, ...timesOf(rows[0]) }))
    : days.map((row) => ({ label: longDay(row.day ?? ''), ...timesOf(row) }));
  return (
    <ChartSection
      title="Latency"
      description="How long a run took, for each UTC day"
      kind="lines"
      series={TIMES}
      points={points}
      overall={(name) => timesOf(whole)[name]}
      format={duration}
      empty={days.every(({ runs }) => runs === 0)}
    />
  );
}

/** Shows nothing for a period with neither runs nor refusals. */
export function RunCharts({ scope }: Pick<Props, 'scope'>) {
  return (
    <Loaded query={useStats(scope, 'day')}>
      {(days) =>
        days.length > 0 && (
          <>
            <Outcomes scope={scope} days={days} />
            <Latency scope={scope} days={days} />
          </>
        )
      }
    </Loaded>
  );
}
