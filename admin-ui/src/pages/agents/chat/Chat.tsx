import { Button, Stack, Text } from '@mantine/core';
import { useEffect, useEffectEvent, useRef, useState, useSyncExternalStore } from 'react';
import { api } from '../../../api/client';
import { useAction } from '../../../api/queries';
import { Notice } from '../../../ui/feedback';
import { CARD } from '../../../ui/layout';
import { useAgent } from '../current';
import classes from './Chat.module.css';
import { ChatSession } from './ChatSession';
import { Composer, type Draft } from './Composer';
import { pausedIn, type Exchange } from './exchange';
import { ExchangeView } from './ExchangeView';
import type { History } from './history';
import { Pause } from './Pause';
import type { Send } from './requests';

export interface ChatProps {
  /** Both are read once. From then on, the chat keeps its own. */
  history: History;
  conversation?: string;
  knowledgeBase?: string;
  draft: Draft;
  /** Told the id of a conversation that has just started. */
  onStart?: (conversation: string) => void;
}

export function Chat({ history, knowledgeBase, draft, onStart, ...opened }: ChatProps) {
  const { agent, path } = useAgent();
  const [session] = useState(() => new ChatSession(path, { ...history, ...opened }));
  const { exchanges, earlier, conversation, sending, failure } = useSyncExternalStore(
    session.subscribe,
    session.snapshot,
  );
  useEffect(() => session.open(), [session]);
  const started = useEffectEvent((id: string) => onStart?.(id));
  useEffect(() => {
    if (conversation) started(conversation);
  }, [conversation]);

  const log = useRef<HTMLDivElement>(null);
  const composer = useRef<HTMLTextAreaElement>(null);
  const showEarlier = useAction(() => session.showEarlier());
  const cancel = useAction(({ outcome }: Exchange) =>
    api.POST('/api/v1/orgs/{org}/tasks/{task}/cancel', { params: { path: { org: path.org, task: outcome.task_id } } }),
  );
  const send: Send = async (text, response) => {
    const accepted = await session.send(text, { response, knowledgeBase });
    if (accepted) {
      log.current?.scrollTo(0, 0);
      // The control that was used is about to disappear.
      composer.current?.focus();
    }
    return accepted;
  };

  const running = exchanges.findLast(({ stream }) => stream);
  const paused = pausedIn(exchanges);
  // The server would take any message as the answer to an open question.
  const isAsking = paused.some(({ outcome }) => !outcome.waits_for_owner);
  const controlsOf = (exchange: Exchange) => (
    <Pause
      exchange={exchange}
      send={send}
      sending={Boolean(sending)}
      canCarryOn={!running && !isAsking}
      onCancel={() => cancel.mutate(exchange)}
      onMovedOn={() => session.reread(exchange.outcome.task_id)}
    />
  );
  return (
    <div className={classes.chat}>
      <div ref={log} role="log" aria-label="Conversation" tabIndex={0} className={`${CARD} ${classes.log}`}>
        <Stack>
          {earlier.length > 0 && (
            <Button variant="default" mx="auto" loading={showEarlier.isPending} onClick={() => showEarlier.mutate()}>
              Show earlier messages
            </Button>
          )}
          {exchanges.length === 0 && (
            <Stack m="auto" gap={4} ta="center">
              <Text fw={600}>Chat with {agent.name}</Text>
              <Text c="dimmed">It needs no key, and works while A2A is off. A turn costs the same as a call.</Text>
            </Stack>
          )}
          {exchanges.map((exchange, index) => (
            <ExchangeView
              key={exchange.key}
              exchange={exchange}
              earlier={exchanges[index - 1]?.outcome}
              controls={paused.includes(exchange) ? controlsOf(exchange) : undefined}
            />
          ))}
        </Stack>
      </div>
      {failure && <Notice tone="bad">{failure}</Notice>}
      <Composer
        ref={composer}
        draft={draft}
        sending={Boolean(sending)}
        onSend={send}
        onStop={running && (() => cancel.mutate(running))}
      />
    </div>
  );
}
