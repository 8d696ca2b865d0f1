import { Group as Bar, Stack } from '@mantine/core';
import { isDay } from '../../lib/dates';
import { count } from '../../lib/text';
import { useFilters } from '../../lib/useFilters';
import { CHARGE, countsInWords, MODEL_COST, ModelCost } from '../../ui/costs';
import { ExportMenu } from '../../ui/ExportMenu';
import { Loaded } from '../../ui/feedback';
import { asSource, SourceFilter } from '../../ui/filters';
import { Facts, Money, Noted } from '../../ui/values';
import { RunCharts } from '../stats/RunCharts';
import { Breakdown, type Group } from './Breakdown';
import { Caveats } from './Caveats';
import { EndUsers } from './EndUsers';
import { lastDays, type Range } from './range';
import { BACKWARDS, RangePicker } from './RangePicker';
import { modelCosts, sum, usageFiles, useUsage, type Row, type Scope } from './rows';
import { SpendCharts } from './SpendCharts';
import { useWho, WhoFilters } from './WhoFilters';

interface Props {
  scope: Scope;
  groups: Group[];
  /** Whether the reader may erase end users. */
  erasable?: boolean;
}

function Totals({ rows }: { rows: Row[] }) {
  const parts = countsInWords({ cached: sum(rows, 'cached_input_tokens'), reasoning: sum(rows, 'reasoning_tokens') });
  return (
    <Facts
      tiles
      of={{
        [CHARGE]: <Money micros={sum(rows, 'cost_micros')} />,
        [MODEL_COST]: <ModelCost of={modelCosts(rows)} />,
        Runs: count(sum(rows, 'runs')),
        Tokens: <Noted note={parts}>{count(sum(rows, 'input_tokens') + sum(rows, 'output_tokens'))}</Noted>,
        'Tool calls': count(sum(rows, 'tool_calls')),
      }}
    />
  );
}

function Figures({ scope, groups, erasable }: Props & { scope: Range }) {
  const { filters, labels, group } = useWho();
  const { agent, source, from, to } = scope;
  // The counts of runs and their latency are not kept by end user or label.
  const hasStats = agent && !filters.user && labels.length === 0;
  return (
    <Loaded query={useUsage(scope, 'day,source')}>
      {(rows) => (
        <>
          <Totals rows={rows} />
          <Caveats rows={rows} />
          {rows.length > 0 && group === 'user' && <EndUsers scope={scope} erasable={erasable} />}
          {rows.length > 0 && group && group !== 'user' && <Breakdown key={group} scope={scope} group={group} />}
          <SpendCharts range={scope} rows={rows} />
          {hasStats && <RunCharts scope={{ agent, source, from, to }} />}
          {rows.length > 0 && groups.map((each) => <Breakdown key={each} scope={scope} group={each} />)}
        </>
      )}
    </Loaded>
  );
}

/** The same report serves an agent, an organization and the platform. */
export function UsageReport({ scope, ...report }: Props) {
  const [{ from = '', to = '', source }, setFilters] = useFilters<'from' | 'to' | 'source'>();
  const { filters, group } = useWho();
  const range = isDay(from) && isDay(to) ? { from, to } : lastDays(30);
  const narrowed = { ...scope, ...filters, ...range, source: asSource(source) };
  return (
    <>
      <Stack gap="xs">
        <Bar gap="xs" justify="space-between">
          <Bar gap="xs">
            <RangePicker range={range} onChange={setFilters} />
            <SourceFilter value={source} onChange={(source) => setFilters({ source })} />
          </Bar>
          <ExportMenu files={usageFiles(narrowed, group)} />
        </Bar>
        {scope.org && <WhoFilters org={scope.org} />}
      </Stack>
      {range.from <= range.to ? <Figures scope={narrowed} {...report} /> : BACKWARDS}
    </>
  );
}
