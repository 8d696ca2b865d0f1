import { Button, Group, Stack, TextInput } from '@mantine/core';
import { useDebouncedValue } from '@mantine/hooks';
import { Search } from 'lucide-react';
import { useAgentOptions } from '../../api/resources';
import { isDay } from '../../lib/dates';
import { humanize, keyOf } from '../../lib/text';
import { useFilters } from '../../lib/useFilters';
import { asSource, SelectFilter, SourceFilter } from '../../ui/filters';
import { Page } from '../../ui/layout';
import { openPresets } from '../usage/range';
import { BACKWARDS, RangePicker } from '../usage/RangePicker';
import { CallerFilter } from './CallerFilter';
import { reasonInWords, REASONS } from './reasons';
import { STATES } from './states';
import { TaskTable } from './tables';

const STATE_OPTIONS = Object.keys(STATES).map((value) => ({ value, label: humanize(value) }));
const REASON_OPTIONS = REASONS.map((value) => ({ value, label: reasonInWords(value) }));

const CLEARED = { q: '', from: '', to: '', state: '', reason: '', source: '', agent: '', caller: '' };

const NO_SUCH_ID =
  'An ID must be whole, and the other filters apply to it too. A request that was refused has no task.';

const asDay = (text = '') => (isDay(text) ? text : undefined);

/** One agent's tasks, or else the whole organization's. */
export function Activity({ agent }: { agent?: string }) {
  const [filters, setFilters] = useFilters<keyof typeof CLEARED>();
  const agents = useAgentOptions();
  const [id] = useDebouncedValue(filters.q?.trim(), 250);
  const filter = {
    q: id,
    agent: agent ?? filters.agent,
    caller: filters.caller,
    source: asSource(filters.source),
    state: keyOf(STATES, filters.state),
    reason: filters.reason,
    from: asDay(filters.from),
    to: asDay(filters.to),
  };
  const { from = '', to = '' } = filter;
  const noMatch = {
    icon: Search,
    title: 'No tasks match',
    text: id && NO_SUCH_ID,
    action: (
      <Button variant="default" onClick={() => setFilters(CLEARED)}>
        Clear filters
      </Button>
    ),
  };
  return (
    <Stack gap="sm">
      <Group gap="xs">
        <TextInput
          type="search"
          aria-label="Search"
          placeholder="Task, context, message or request ID"
          leftSection={<Search />}
          flex="1 1 300px"
          spellCheck={false}
          value={filters.q ?? ''}
          onChange={(event) => setFilters({ q: event.target.value })}
        />
        <RangePicker named={openPresets()} range={{ from, to }} onChange={setFilters} />
      </Group>
      <Group gap="xs">
        <SourceFilter value={filters.source} onChange={(source) => setFilters({ source })} />
        {!agent && (
          <SelectFilter
            label="Agent"
            all="All agents"
            unlisted="One agent"
            options={agents}
            value={filters.agent}
            onChange={(agent) => setFilters({ agent })}
          />
        )}
        <CallerFilter agent={agent} value={filters.caller} onChange={(caller) => setFilters({ caller })} />
        <SelectFilter
          label="State"
          all="Any state"
          options={STATE_OPTIONS}
          value={filter.state}
          onChange={(state) => setFilters({ state })}
        />
        <SelectFilter
          label="Reason"
          all="Any reason"
          options={REASON_OPTIONS}
          value={filter.reason}
          onChange={(reason) => setFilters({ reason })}
        />
      </Group>
      {from && to && from > to ? (
        BACKWARDS
      ) : (
        <TaskTable filter={filter} empty={Object.keys(filters).some((name) => name in CLEARED) ? noMatch : undefined} />
      )}
    </Stack>
  );
}

export function ActivityPage() {
  return (
    <Page title="Activity" description="Who called your agents, and what happened.">
      <Activity />
    </Page>
  );
}
