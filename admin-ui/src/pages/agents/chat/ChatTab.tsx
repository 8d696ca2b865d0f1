import { Button, Group, Stack } from '@mantine/core';
import { SquarePen } from 'lucide-react';
import { useState } from 'react';
import { api } from '../../../api/client';
import { useAll } from '../../../api/queries';
import { optionsOf, useKnowledgeBases } from '../../../api/resources';
import { useFilters } from '../../../lib/useFilters';
import { useOrg } from '../../../shell/org';
import { SelectFilter } from '../../../ui/filters';
import { useUnsaved } from '../../../ui/unsaved';
import { localTime } from '../../../ui/values';
import { useAgent } from '../current';
import { Chat } from './Chat';
import { Reopened } from './Reopened';

const NO_HISTORY = { exchanges: [], earlier: [] };

function useOwnChats() {
  const { path, me } = useOrg();
  const filter = { agent: useAgent().agent.slug, caller: me.id, source: 'chat' } as const;
  const chats = useAll(['own chats', path, filter], (page) =>
    api.GET('/api/v1/orgs/{org}/conversations', { params: { path, query: { ...page, ...filter } } }),
  );
  const own = (chats.data ?? []).filter(({ delegated }) => !delegated);
  return own.map(({ id, title, created_at }) => ({
    value: id,
    label: `${title} · ${localTime(created_at)}`,
  }));
}

interface View {
  key: number;
  /** The conversation in the address, when it was last looked at. */
  address?: string;
  /** The conversation that was read from the record. A new chat has none. */
  opened?: string;
  /** The id that a new chat has gained. */
  started?: string;
}

/** The address says which chat is open, however it changed. */
function useView(address?: string) {
  const [view, setView] = useState<View>({ key: 0, address, opened: address });
  if (address !== view.address) {
    // A new chat gains its id while its answer streams, and must not be mounted again for that.
    const isSameChat = address !== undefined && address === view.started;
    setView(isSameChat ? { ...view, address } : { key: view.key + 1, address, opened: address });
  }
  return [view, setView] as const;
}

export function ChatTab() {
  const { agent } = useAgent();
  const chats = useOwnChats();
  const bases = useKnowledgeBases().data ?? [];
  const [{ conversation }, setAddress] = useFilters<'conversation'>();
  const [view, setView] = useView(conversation);
  const [base, setBase] = useState('');
  // Kept here, so that a change of chat does not lose it.
  const [text, setText] = useState('');
  useUnsaved(text.trim() !== '');

  function startAfresh() {
    if (conversation) setAddress({ conversation: undefined });
    else setView({ key: view.key + 1 });
  }
  function onStart(started: string) {
    setView({ ...view, started });
    // An effect calls this, and the router cannot render at once from inside one.
    queueMicrotask(() => setAddress({ conversation: started }));
  }

  const knowledgeBase = base || undefined;
  return (
    <Stack gap="sm">
      <Group gap="xs">
        <SelectFilter
          label="Your chats"
          all="New chat"
          unlisted="This chat"
          options={chats}
          value={conversation}
          onChange={(conversation) => setAddress({ conversation })}
        />
        {agent.runtime.kind === 'llm' && bases.length > 0 && (
          <SelectFilter
            label="Knowledge base"
            all="No knowledge base"
            options={optionsOf(bases)}
            value={base}
            onChange={setBase}
          />
        )}
        <Button variant="default" ml="auto" leftSection={<SquarePen />} onClick={startAfresh}>
          New chat
        </Button>
      </Group>
      {view.opened ? (
        <Reopened key={view.key} conversation={view.opened} knowledgeBase={knowledgeBase} draft={[text, setText]} />
      ) : (
        <Chat
          key={view.key}
          history={NO_HISTORY}
          knowledgeBase={knowledgeBase}
          draft={[text, setText]}
          onStart={onStart}
        />
      )}
    </Stack>
  );
}
