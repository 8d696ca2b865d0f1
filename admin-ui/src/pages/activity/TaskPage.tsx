import { Code, SearchX } from 'lucide-react';
import { Link, useParams } from 'react-router';
import { api } from '../../api/client';
import { LIVE_MS, useOptional } from '../../api/queries';
import type { Schema } from '../../api/types';
import { ConfirmButton } from '../../forms/confirm';
import { duration } from '../../lib/durations';
import { preciseMoney } from '../../lib/money';
import { count } from '../../lib/text';
import { Disclosure } from '../../messages/Disclosure';
import { PartList } from '../../messages/PartList';
import { asArtifacts, asParts, textOf, type Artifact } from '../../messages/parts';
import { useOrg } from '../../shell/org';
import { AgentLink } from '../../ui/AgentLink';
import { SourceBadge, Status } from '../../ui/badges';
import { CodeBlock } from '../../ui/code';
import { CHARGE, MODEL_COST, ModelCost, modelCostColumn, TOKEN_COLUMNS } from '../../ui/costs';
import { Table } from '../../ui/DataTable';
import { Empty, Loaded, Notice } from '../../ui/feedback';
import { Card, Page, Section } from '../../ui/layout';
import { Facts, Muted, Noted } from '../../ui/values';
import { CallerLink, EraseCaller } from './callers';
import { CostTree } from './CostTree';
import { Deliveries } from './Deliveries';
import { Failure } from './Failure';
import { PriorMessages } from './PriorMessages';
import { reasonInWords } from './reasons';
import { STATES } from './states';
import { taskName, useTaskColumns } from './tables';
import { TaskApprovals } from './TaskApprovals';
import { Timeline } from './Timeline';
import { Turns } from './Turns';

type Turn = Schema['TurnUsage'];

interface Props {
  task: Schema['TaskDetail'];
}

function Summary({ task }: Props) {
  const { to } = useOrg();
  const latest = task.turns.at(-1);
  const labels = Object.entries(latest?.labels ?? {}).map(([name, value]) => `${name}: ${value}`);
  return (
    <Card>
      <Facts
        of={{
          Agent: <AgentLink slug={task.agent} name={task.agent_name} />,
          Caller: <CallerLink of={task} />,
          Issuer: task.issuer,
          'End user': latest?.end_user,
          Labels: labels.length > 0 ? labels.join(', ') : null,
          Reason: task.reason && <span title={task.reason}>{reasonInWords(task.reason)}</span>,
          Duration: task.duration_ms == null ? null : duration(task.duration_ms),
          [CHARGE]: preciseMoney(task.cost_micros),
          [MODEL_COST]: <ModelCost of={task} format={preciseMoney} />,
          Held: task.held_micros ? preciseMoney(task.held_micros) : null,
          Conversation: <Link to={to(`activity/conversations/${task.conversation_id}`)}>Read the transcript</Link>,
          'Delegated by': task.parent_id && <Link to={to(`activity/tasks/${task.parent_id}`)}>The parent task</Link>,
          'Context ID': <code>{task.context_id}</code>,
        }}
      />
    </Card>
  );
}

function ArtifactSection({ artifact: { name, parts }, failed }: { artifact: Artifact; failed: boolean }) {
  const answerTitle = failed ? 'Unfinished answer' : 'Answer';
  const text = textOf(parts);
  return (
    <Section card title={name === 'response' ? answerTitle : name ? `Artifact: ${name}` : 'Artifact'}>
      <PartList of={parts} markdown />
      {text && (
        <Disclosure icon={Code} title="As the caller got it">
          <CodeBlock label="text">{text}</CodeBlock>
        </Disclosure>
      )}
    </Section>
  );
}

function SubAgentTasks({ task }: Props) {
  const columns = useTaskColumns({ withAgent: true });
  return (
    <Section title="Sub-agent tasks" description="Each is charged apart. The cost tree adds them up.">
      <Table label="Sub-agent tasks" rows={task.children} columns={columns} />
    </Section>
  );
}

function Charges({ task }: Props) {
  return (
    <Section title="Charges">
      <Table<Turn>
        label="Charges"
        rows={task.turns}
        columns={[
          { title: 'Turn', cell: (turn) => `Turn ${task.turns.indexOf(turn) + 1}` },
          {
            title: 'Model',
            cell: ({ model, estimated, self_reported }) => (
              <Noted note={self_reported ? 'Tokens self-reported' : estimated && 'Tokens estimated'}>
                {model || <Muted>No model</Muted>}
              </Noted>
            ),
          },
          ...TOKEN_COLUMNS,
          { title: 'Tool calls', numeric: true, cell: (turn) => count(turn.tool_calls) },
          { title: CHARGE, micros: (turn) => turn.cost_micros },
          modelCostColumn((turn: Turn) => ({ ...turn, unpriced_runs: Number(turn.unpriced) })),
        ]}
      />
    </Section>
  );
}

function Task({ task }: Props) {
  const { org, me, can, to } = useOrg();
  const cancel = STATES[task.state] !== 'ended' && (can.decide || task.caller === me.id) && (
    <ConfirmButton
      label="Cancel task"
      title="Cancel this task?"
      consequence="It stops for good, and is charged for what it has used. Its open approval requests are withdrawn."
      run={() =>
        api.POST('/api/v1/orgs/{org}/tasks/{task}/cancel', { params: { path: { org: org.id, task: task.id } } })
      }
    />
  );
  const failed = task.state === 'failed';
  const badges = (
    <>
      <Status of={task.state} />
      <SourceBadge source={task.source} />
    </>
  );
  return (
    <Page
      title={taskName(task)}
      description={<code>{task.id}</code>}
      badges={badges}
      back={{ to: to('activity'), label: 'Activity' }}
      actions={
        <>
          {cancel}
          <EraseCaller of={task} />
        </>
      }
    >
      {task.erased && (
        <Notice>What was said in this task has been erased. Its IDs, state, reason, times and charges stay.</Notice>
      )}
      <Summary task={task} />
      {failed && !task.erased && (
        <Section card title="Why it failed">
          <Failure
            message={textOf(asParts(task.timeline.at(-1)?.parts ?? [])) || 'No reason was given.'}
            detail={task.error_detail}
          />
        </Section>
      )}
      <TaskApprovals task={task} />
      {asArtifacts(task.artifacts).map((artifact) => (
        <ArtifactSection key={artifact.artifactId} artifact={artifact} failed={failed} />
      ))}
      {task.prior_messages && <PriorMessages of={task.prior_messages} />}
      <Section card title="Timeline">
        <Timeline moments={task.timeline} />
      </Section>
      {task.children.length > 0 && <SubAgentTasks task={task} />}
      {task.requests.length > 0 && <Turns requests={task.requests} />}
      {task.cost.total.runs > 0 && <CostTree tree={task.cost} />}
      {task.turns.length > 0 && <Charges task={task} />}
      <Section title="Webhook deliveries">
        <Deliveries task={task.id} />
      </Section>
    </Page>
  );
}

export function TaskPage() {
  const { org, to } = useOrg();
  const path = { org: org.id, task: useParams().task ?? '' };
  const found = useOptional(['task', path], () => api.GET('/api/v1/orgs/{org}/tasks/{task}', { params: { path } }), {
    refetchInterval: ({ state: { data } }) => (data && STATES[data.state] !== 'ended' ? LIVE_MS : false),
  });
  const missing = (
    <Page title="Task" description={<code>{path.task}</code>} back={{ to: to('activity'), label: 'Activity' }}>
      <Empty
        icon={SearchX}
        title="There is no such task"
        text="Its conversation may have been deleted, or it may be in a chat that you cannot read."
      />
    </Page>
  );
  return <Loaded query={found}>{(task) => (task ? <Task key={task.id} task={task} /> : missing)}</Loaded>;
}
