import { Button, Group, Stack } from '@mantine/core';
import { Fragment } from 'react';
import { Link, useNavigate, useParams } from 'react-router';
import { api } from '../../api/client';
import { useOptional, usePages } from '../../api/queries';
import type { Schema } from '../../api/types';
import { ConfirmButton } from '../../forms/confirm';
import { Answer, ErasedTurn, Said } from '../../messages/bubbles';
import { PartList } from '../../messages/PartList';
import { asParts } from '../../messages/parts';
import { NotFound } from '../../shell/guards';
import { useOrg } from '../../shell/org';
import { AgentLink } from '../../ui/AgentLink';
import { SourceBadge, Status } from '../../ui/badges';
import { ShowMore } from '../../ui/DataTable';
import { Loaded } from '../../ui/feedback';
import { Card, Page, Section } from '../../ui/layout';
import { Facts, Muted, Time } from '../../ui/values';
import { CallerLink, EraseCaller } from './callers';
import { partsWithoutReason, reasonInWords } from './reasons';
import { TaskTable } from './tables';

interface Props {
  conversation: Schema['Conversation'];
}

function Transcript({ conversation }: Props) {
  const { org, to } = useOrg();
  const path = { org: org.id, conversation: conversation.id };
  const turns = usePages(
    ['turns', path],
    (query) => api.GET('/api/v1/orgs/{org}/conversations/{conversation}/turns', { params: { path, query } }),
    {
      pollMs: 5000,
    },
  );
  const show = (turn: Schema['Turn']) => (
    <Fragment key={turn.position}>
      {!turn.erased && (
        <Said by={conversation.caller_name}>
          <PartList of={asParts(turn.request)} />
        </Said>
      )}
      <Answer>
        {turn.erased ? <ErasedTurn /> : <PartList of={partsWithoutReason(turn.reply)} markdown />}
        <Group gap="xs" fz="xs" c="dimmed">
          <Time at={turn.created_at} />
          {turn.state !== 'completed' && <Status of={turn.state} />}
          {turn.reason && reasonInWords(turn.reason)}
          <Link to={to(`activity/tasks/${turn.task_id}`)}>Its task</Link>
        </Group>
      </Answer>
    </Fragment>
  );
  return (
    <Section card title="Transcript">
      <Loaded query={turns}>
        {(all) => (all.length ? <Stack>{all.map(show)}</Stack> : <Muted>The first turn has not ended yet.</Muted>)}
      </Loaded>
      <ShowMore more={turns.more} />
    </Section>
  );
}

function Actions({ conversation }: Props) {
  const { id, agent, caller } = conversation;
  const { org, me, can, to } = useOrg();
  const navigate = useNavigate();
  async function remove() {
    await api.DELETE('/api/v1/orgs/{org}/conversations/{conversation}', {
      params: { path: { org: org.id, conversation: id } },
    });
    await navigate(to('activity'), { flushSync: true });
  }
  return (
    <>
      {caller === me.id && (
        <Button component={Link} to={to(`agents/${agent}/chat?conversation=${id}`)} variant="default">
          Open in chat
        </Button>
      )}
      <EraseCaller of={conversation} />
      {can.decide && (
        <ConfirmButton
          label="Delete"
          title="Delete this conversation?"
          consequence="Its messages and tasks are deleted. Its usage and charges stay, and so does who decided its approvals."
          run={remove}
        />
      )}
    </>
  );
}

export function ConversationPage() {
  const { org, to } = useOrg();
  const path = { org: org.id, conversation: useParams().conversation ?? '' };
  const found = useOptional(['conversation', path], () =>
    api.GET('/api/v1/orgs/{org}/conversations/{conversation}', { params: { path } }),
  );
  return (
    <Loaded query={found}>
      {(conversation) =>
        conversation ? (
          <Page
            title={conversation.title}
            badges={<SourceBadge source={conversation.source} />}
            back={{ to: to('activity'), label: 'Activity' }}
            actions={<Actions conversation={conversation} />}
          >
            <Card>
              <Facts
                of={{
                  Agent: <AgentLink slug={conversation.agent} name={conversation.agent_name} />,
                  Caller: <CallerLink of={conversation} />,
                  Started: <Time at={conversation.created_at} />,
                  'Context ID': <code>{conversation.context_id}</code>,
                }}
              />
            </Card>
            <Transcript conversation={conversation} />
            <Section title="Tasks">
              <TaskTable filter={{ agent: conversation.agent, conversation: conversation.id }} />
            </Section>
          </Page>
        ) : (
          <NotFound />
        )
      }
    </Loaded>
  );
}
