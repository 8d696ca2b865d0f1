import { Group as Bar } from '@mantine/core';
import { isDay } from '../../lib/dates';
import { money } from '../../lib/money';
import { count, plural } from '../../lib/text';
import { useFilters } from '../../lib/useFilters';
import { Loaded, Notice } from '../../ui/feedback';
import { asSource, SourceFilter } from '../../ui/filters';
import { Facts } from '../../ui/values';
import { RunCharts } from '../stats/RunCharts';
import { Breakdown, type Group } from './Breakdown';
import { ExportMenu } from './ExportMenu';
import { lastDays, type Range } from './range';
import { RangePicker } from './RangePicker';
import { sum, useUsage, type Scope } from './rows';
import { SpendChart } from './SpendChart';

interface Props {
  scope: Scope;
  groups: Group[];
}

function Figures({ scope, groups }: Props & { scope: Range }) {
  return (
    <Loaded query={useUsage(scope, 'day,source')}>
      {(rows) => (
        <>
          <Facts
            tiles
            of={{
              Spend: money(sum(rows, 'cost_micros')),
              Runs: count(sum(rows, 'runs')),
              Tokens: count(sum(rows, 'input_tokens') + sum(rows, 'output_tokens')),
              'Tool calls': count(sum(rows, 'tool_calls')),
            }}
          />
          <SpendChart range={scope} rows={rows} />
          {scope.agent && <RunCharts scope={scope} />}
          {rows.length > 0 && groups.map((group) => <Breakdown key={group} scope={scope} group={group} />)}
          {sum(rows, 'estimated_runs') > 0 && (
            <Notice>
              Portico estimated the tokens of {plural(sum(rows, 'estimated_runs'), 'run')}, for which the provider gave
              no count.
            </Notice>
          )}
        </>
      )}
    </Loaded>
  );
}

/** The same report serves an agent, an organization and the platform. */
export function UsageReport({ scope, groups }: Props) {
  const [{ from = '', to = '', source }, setFilters] = useFilters<'from' | 'to' | 'source'>();
  const range = isDay(from) && isDay(to) ? { from, to } : lastDays(30);
  const narrowed = { ...scope, ...range, source: asSource(source) };
  return (
    <>
      <Bar gap="xs" justify="space-between">
        <Bar gap="xs">
          <RangePicker range={range} onChange={setFilters} />
          <SourceFilter value={source} onChange={(source) => setFilters({ source })} />
        </Bar>
        <ExportMenu scope={narrowed} />
      </Bar>
      {range.from <= range.to ? (
        <Figures scope={narrowed} groups={groups} />
      ) : (
        <Notice tone="warn">The period ends before it starts.</Notice>
      )}
    </>
  );
}
