import { ListChecks, MessagesSquare } from 'lucide-react';
import { Link } from 'react-router';
import { api } from '../../api/client';
import { usePages } from '../../api/queries';
import type { paths } from '../../api/schema';
import type { Schema } from '../../api/types';
import { duration } from '../../lib/durations';
import { useOrg } from '../../shell/org';
import { AgentLink } from '../../ui/AgentLink';
import { SourceBadge, Status } from '../../ui/badges';
import { Caller } from '../../ui/Caller';
import { CHARGE, modelCostColumn } from '../../ui/costs';
import { DataTable, type Column, type MoneyColumn } from '../../ui/DataTable';
import type { EmptyProps } from '../../ui/feedback';
import { Named, Time } from '../../ui/values';
import { reasonInWords } from './reasons';

const POLL_MS = 5000;

const NO_TASKS = { icon: ListChecks, title: 'No tasks', text: 'Calls and chats appear here as they happen.' };

const agentOf = ({ agent, agent_name }: { agent: string; agent_name: string }) => (
  <AgentLink slug={agent} name={agent_name} tab="activity" />
);

type Task = Schema['TaskSummary'];
type TaskFilter = NonNullable<paths['/api/v1/orgs/{org}/tasks']['get']['parameters']['query']>;

/** A task goes by the start of its own first message. */
export const taskName = ({ message, erased }: Task) => message ?? (erased ? 'Erased' : 'A message with no text');

export function useTaskColumns({ withAgent }: { withAgent: boolean }): (Column<Task> | MoneyColumn<Task> | false)[] {
  const { to } = useOrg();
  return [
    {
      title: 'Task',
      cell: (task) => (
        <Named detail={<Caller of={task} />}>
          <Link to={to(`activity/tasks/${task.id}`)}>{taskName(task)}</Link>
        </Named>
      ),
    },
    withAgent && { title: 'Agent', width: 120, cell: agentOf },
    { title: 'Source', cell: ({ source }) => <SourceBadge source={source} /> },
    {
      title: 'State',
      width: 130,
      cell: ({ state, reason }) => (
        <Named detail={reason && reasonInWords(reason)}>
          <Status of={state} />
        </Named>
      ),
    },
    { title: 'Updated', cell: ({ updated_at }) => <Time at={updated_at} /> },
    { title: 'Duration', numeric: true, cell: ({ duration_ms }) => duration_ms != null && duration(duration_ms) },
    { title: CHARGE, micros: ({ cost_micros }) => cost_micros },
    modelCostColumn((task: Task) => task),
  ];
}

export function TaskTable({ filter, empty }: { filter: TaskFilter; empty?: EmptyProps }) {
  const { path } = useOrg();
  const columns = useTaskColumns({ withAgent: !filter.agent });
  const tasks = usePages(
    ['tasks', path, filter],
    (page) => api.GET('/api/v1/orgs/{org}/tasks', { params: { path, query: { ...page, ...filter } } }),
    { pollMs: POLL_MS },
  );
  return <DataTable label="Tasks" list={tasks} empty={empty ?? NO_TASKS} columns={columns} />;
}

export function LatestConversations() {
  const { path, to } = useOrg();
  const conversations = usePages(
    ['conversations', path],
    (query) => api.GET('/api/v1/orgs/{org}/conversations', { params: { path, query } }),
    { limit: 5, pollMs: POLL_MS },
  );
  return (
    <DataTable
      label="Conversations"
      list={conversations}
      empty={{
        icon: MessagesSquare,
        title: 'No conversations',
        text: 'Calls and chats appear here as they happen.',
      }}
      columns={[
        {
          title: 'Conversation',
          cell: ({ id, title }) => <Link to={to(`activity/conversations/${id}`)}>{title}</Link>,
        },
        { title: 'Agent', cell: agentOf },
        { title: 'Source', cell: ({ source }) => <SourceBadge source={source} /> },
        { title: 'Caller', cell: (conversation) => <Caller of={conversation} /> },
        { title: 'Started', cell: ({ created_at }) => <Time at={created_at} /> },
      ]}
    />
  );
}
