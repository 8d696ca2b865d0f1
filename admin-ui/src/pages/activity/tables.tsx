import { ListChecks, MessagesSquare } from 'lucide-react';
import { Link } from 'react-router';
import { api } from '../../api/client';
import { usePages } from '../../api/queries';
import type { paths } from '../../api/schema';
import type { Schema, Source } from '../../api/types';
import { duration } from '../../lib/durations';
import { money } from '../../lib/money';
import { useOrg } from '../../shell/org';
import { AgentLink } from '../../ui/AgentLink';
import { SourceBadge, Status } from '../../ui/badges';
import { Caller } from '../../ui/Caller';
import { DataTable, type Column } from '../../ui/DataTable';
import type { EmptyProps } from '../../ui/feedback';
import { Named, Time } from '../../ui/values';
import { reasonInWords } from './reasons';

const POLL_MS = 5000;

export interface Filter {
  agent?: string;
  source?: Source;
  caller?: string;
}

type TaskFilter = NonNullable<paths['/api/v1/orgs/{org}/tasks']['get']['parameters']['query']>;

export function useTaskColumns({ withAgent }: { withAgent: boolean }): (Column<Schema['TaskSummary']> | false)[] {
  const { to } = useOrg();
  return [
    {
      title: 'Task',
      cell: (task) => (
        <Named detail={<Caller of={task} />}>
          <Link to={to(`activity/tasks/${task.id}`)}>{task.title}</Link>
        </Named>
      ),
    },
    withAgent && { title: 'Agent', cell: ({ agent }) => <AgentLink slug={agent} tab="activity" /> },
    { title: 'Source', cell: ({ source }) => <SourceBadge source={source} /> },
    {
      title: 'State',
      cell: ({ state, reason }) => (
        <Named detail={reason && reasonInWords(reason)}>
          <Status of={state} />
        </Named>
      ),
    },
    { title: 'Updated', cell: ({ updated_at }) => <Time at={updated_at} /> },
    { title: 'Duration', numeric: true, cell: ({ duration_ms }) => duration_ms != null && duration(duration_ms) },
    { title: 'Cost', numeric: true, cell: ({ cost_micros }) => money(cost_micros) },
  ];
}

export function TaskTable({ filter, empty }: { filter: TaskFilter; empty?: EmptyProps }) {
  const { path } = useOrg();
  const columns = useTaskColumns({ withAgent: !filter.agent });
  const tasks = usePages(
    ['tasks', path, filter],
    (page) => api.GET('/api/v1/orgs/{org}/tasks', { params: { path, query: { ...page, ...filter } } }),
    {
      limit: 8,
      pollMs: POLL_MS,
    },
  );
  return (
    <DataTable label="Tasks" list={tasks} empty={empty ?? { icon: ListChecks, title: 'No tasks' }} columns={columns} />
  );
}

export function ConversationTable({ filter, limit = 15 }: { filter: Filter; limit?: number }) {
  const { path, to } = useOrg();
  const conversations = usePages(
    ['conversations', path, filter],
    (page) => api.GET('/api/v1/orgs/{org}/conversations', { params: { path, query: { ...page, ...filter } } }),
    { limit, pollMs: POLL_MS },
  );
  return (
    <DataTable
      label="Conversations"
      list={conversations}
      empty={{
        icon: MessagesSquare,
        title: 'No conversations',
        text: 'A2A calls and chats appear here as they happen.',
      }}
      columns={[
        {
          title: 'Conversation',
          cell: ({ id, title }) => <Link to={to(`activity/conversations/${id}`)}>{title}</Link>,
        },
        !filter.agent && { title: 'Agent', cell: ({ agent }) => <AgentLink slug={agent} tab="activity" /> },
        { title: 'Source', cell: ({ source }) => <SourceBadge source={source} /> },
        { title: 'Caller', cell: (conversation) => <Caller of={conversation} /> },
        { title: 'Started', cell: ({ created_at }) => <Time at={created_at} /> },
      ]}
    />
  );
}
