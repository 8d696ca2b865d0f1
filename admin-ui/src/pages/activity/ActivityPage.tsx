import { Group } from '@mantine/core';
import { useAgentOptions } from '../../api/resources';
import { useFilters } from '../../lib/useFilters';
import { asSource, SelectFilter, SourceFilter } from '../../ui/filters';
import { Page, Section } from '../../ui/layout';
import { CallerFilter } from './CallerFilter';
import { ConversationTable } from './tables';
import { TaskSearch } from './TaskSearch';

/** One agent's, or else the whole organization's. */
export function Activity({ agent }: { agent?: string }) {
  const [filters, setFilters] = useFilters<'source' | 'agent' | 'caller'>();
  const agents = useAgentOptions();
  const filter = { agent: agent ?? filters.agent, source: asSource(filters.source), caller: filters.caller };
  return (
    <>
      <Group gap="xs">
        <SourceFilter value={filters.source} onChange={(source) => setFilters({ source })} />
        {!agent && (
          <SelectFilter
            label="Agent"
            all="All agents"
            options={agents}
            value={filters.agent}
            onChange={(agent) => setFilters({ agent })}
          />
        )}
        <CallerFilter agent={agent} value={filters.caller} onChange={(caller) => setFilters({ caller })} />
      </Group>
      <TaskSearch scope={filter} />
      <Section title="Conversations">
        <ConversationTable filter={filter} />
      </Section>
    </>
  );
}

export function ActivityPage() {
  return (
    <Page title="Activity" description="Who called your agents, and what happened.">
      <Activity />
    </Page>
  );
}
