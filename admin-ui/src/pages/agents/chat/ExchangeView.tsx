import { Text } from '@mantine/core';
import { FileText } from 'lucide-react';
import type { ReactNode } from 'react';
import { api } from '../../../api/client';
import { useOptional } from '../../../api/queries';
import { Answer, ErasedTurn, Said } from '../../../messages/bubbles';
import { Disclosure } from '../../../messages/Disclosure';
import { Markdown } from '../../../messages/Markdown';
import { PartList } from '../../../messages/PartList';
import { asArtifacts, isRecord } from '../../../messages/parts';
import { StepCard } from '../../../messages/StepCard';
import { useOrg } from '../../../shell/org';
import { Notice } from '../../../ui/feedback';
import { Verbatim } from '../../../ui/values';
import { Failure } from '../../activity/Failure';
import { withoutReason } from '../../activity/reasons';
import { STATES } from '../../activity/states';
import type { Block, Exchange, Outcome } from './exchange';
import { Working } from './Working';

function BlockView({ block, live }: { block: Block; live: boolean }) {
  if ('text' in block) return <Markdown>{block.text}</Markdown>;
  return 'step' in block ? <StepCard step={block.step} live={live} /> : <PartList of={[block.part]} markdown />;
}

/** The chat's own events are the same for every role. Only the task has the detail. */
function Failed({ task, message }: { task: string; message: string }) {
  const { org, can } = useOrg();
  const path = { org: org.id, task };
  const found = useOptional(
    ['failed task', path],
    () => api.GET('/api/v1/orgs/{org}/tasks/{task}', { params: { path } }),
    {
      enabled: can.decide,
      staleTime: 'static',
    },
  );
  return <Failure message={message} detail={found.data?.error_detail} />;
}

function Ending({ exchange: { outcome, abandoned } }: { exchange: Exchange }) {
  const { task_id, state } = outcome;
  const message = withoutReason(outcome.message ?? '');
  if (state === 'completed' || STATES[state] !== 'ended') return message && <Markdown>{message}</Markdown>;
  const why = message || (state === 'canceled' ? 'Stopped.' : `The task ended as ${state}.`);
  const words = abandoned ? `${why} What it was waiting to do was not done.` : why;
  return state === 'canceled' ? <Notice>{words}</Notice> : <Failed task={task_id} message={words} />;
}

function Attachments({ outcome, earlier }: { outcome: Outcome; earlier?: Outcome }) {
  // A task that carries on after a pause lists its earlier reports again.
  const shown = earlier?.task_id === outcome.task_id ? earlier.reports?.length : 0;
  const documents = (outcome.documents ?? []).filter(isRecord).map(({ name }) => String(name));
  return (
    <>
      {asArtifacts(outcome.reports?.slice(shown) ?? []).map(({ artifactId, name, parts }) => (
        <Disclosure key={artifactId} icon={FileText} title={name ?? 'Report'}>
          <PartList of={parts} markdown />
        </Disclosure>
      ))}
      {documents.length > 0 && (
        <Text c="dimmed" size="xs">
          Read from {documents.join(', ')}
        </Text>
      )}
    </>
  );
}

interface Props {
  exchange: Exchange;
  earlier?: Outcome;
  /** Controls that take the place of the agent's question. */
  controls?: ReactNode;
}

export function ExchangeView({ exchange, earlier, controls }: Props) {
  const { said, blocks, outcome, stream, error, heard } = exchange;
  const live = stream !== undefined;
  if (exchange.erased) {
    return (
      <Answer>
        <ErasedTurn />
      </Answer>
    );
  }
  return (
    <>
      <Said by="You">
        <Verbatim>{said}</Verbatim>
      </Said>
      <Answer>
        {blocks.map((block, index) => (
          <BlockView key={index} block={block} live={live} />
        ))}
        {stream === 'open' && <Working key={heard} />}
        {stream === 'lost' && (
          <Notice tone="warn">The connection was lost. Reconnecting… There is no need to send it again.</Notice>
        )}
        {!live && <Attachments outcome={outcome} earlier={earlier} />}
        {controls ?? (!live && <Ending exchange={exchange} />)}
        {error && <Notice tone="bad">{error}</Notice>}
      </Answer>
    </>
  );
}
