import { Button, Group, TextInput } from '@mantine/core';
import { useDebouncedValue } from '@mantine/hooks';
import { Search } from 'lucide-react';
import { isDay } from '../../lib/dates';
import { humanize, keyOf } from '../../lib/text';
import { useFilters } from '../../lib/useFilters';
import { Notice } from '../../ui/feedback';
import { SelectFilter } from '../../ui/filters';
import { Section } from '../../ui/layout';
import { lastDays, presets } from '../usage/range';
import { RangePicker } from '../usage/RangePicker';
import { reasonInWords, REASONS } from './reasons';
import { STATES } from './states';
import { TaskTable, type Filter } from './tables';

const STATE_OPTIONS = Object.keys(STATES).map((value) => ({ value, label: humanize(value) }));
const REASON_OPTIONS = REASONS.map((value) => ({ value, label: reasonInWords(value) }));

const CLEARED = { q: '', from: '', to: '', state: '', reason: '', source: '', agent: '', caller: '' };

function periods() {
  const { from: yesterday } = lastDays(2);
  return {
    'Any time': { from: '', to: '' },
    'Today (UTC)': lastDays(1),
    'Yesterday (UTC)': { from: yesterday, to: yesterday },
    ...presets(),
  };
}

const asDay = (text = '') => (isDay(text) ? text : undefined);

/** The tasks within `scope`, with the filters that only tasks have. */
export function TaskSearch({ scope }: { scope: Filter }) {
  const [filters, setFilters] = useFilters<keyof typeof CLEARED>();
  const [id] = useDebouncedValue(filters.q?.trim(), 250);
  const [from, to] = [asDay(filters.from), asDay(filters.to)];
  const { reason } = filters;
  const state = keyOf(STATES, filters.state);
  const noMatch = {
    icon: Search,
    title: 'No tasks match',
    text: id && 'An ID must be whole, and the other filters apply to it too.',
    action: (
      <Button variant="default" onClick={() => setFilters(CLEARED)}>
        Clear filters
      </Button>
    ),
  };
  return (
    <Section title="Tasks" description="Search by a task, context or message ID, a Request-Id or an X-Request-Id.">
      <Group gap="xs">
        <TextInput
          type="search"
          aria-label="Search"
          placeholder="Search by ID"
          leftSection={<Search />}
          flex="1 1 180px"
          spellCheck={false}
          value={filters.q ?? ''}
          onChange={(event) => setFilters({ q: event.target.value })}
        />
        <SelectFilter
          label="State"
          all="Any state"
          options={STATE_OPTIONS}
          value={state}
          onChange={(state) => setFilters({ state })}
        />
        <SelectFilter
          label="Reason"
          all="Any reason"
          options={REASON_OPTIONS}
          value={reason}
          onChange={(reason) => setFilters({ reason })}
        />
        <Group gap="xs">
          <RangePicker named={periods()} range={{ from: from ?? '', to: to ?? '' }} onChange={setFilters} />
        </Group>
      </Group>
      {from && to && from > to ? (
        <Notice tone="warn">The period ends before it starts.</Notice>
      ) : (
        <TaskTable
          filter={{ ...scope, q: id, from, to, state, reason }}
          empty={Object.keys(filters).some((name) => name in CLEARED) ? noMatch : undefined}
        />
      )}
    </Section>
  );
}
