import { Button, Group, Textarea } from '@mantine/core';
import type { Dispatch, KeyboardEvent, Ref, SetStateAction } from 'react';
import type { Send } from './requests';

export type Draft = [text: string, setText: Dispatch<SetStateAction<string>>];

interface Props {
  draft: Draft;
  ref: Ref<HTMLTextAreaElement>;
  sending: boolean;
  onSend: Send;
  /** Given while an answer runs. */
  onStop?: () => void;
}

export function Composer({ draft: [text, setText], ref, sending, onSend, onStop }: Props) {
  async function send() {
    if (onStop || !text.trim()) return;
    // The text stays until the server has it. What was typed after it meanwhile stays too.
    if (await onSend(text)) setText((now) => (now.startsWith(text) ? now.slice(text.length) : now));
  }
  function onKeyDown(event: KeyboardEvent) {
    // An input method uses Enter to pick a word.
    if (event.key !== 'Enter' || event.shiftKey || event.nativeEvent.isComposing) return;
    event.preventDefault();
    void send();
  }
  return (
    <Group gap="xs" align="flex-end" wrap="nowrap">
      <Textarea
        ref={ref}
        flex={1}
        aria-label="Message"
        placeholder="Write a message"
        autosize
        maxRows={6}
        value={text}
        onChange={(event) => setText(event.target.value)}
        onKeyDown={onKeyDown}
      />
      <Button
        h={36}
        w={72}
        variant={onStop ? 'default' : 'filled'}
        loading={sending}
        // The second click of a double click on Send would land on Stop.
        onClick={({ detail }) => detail < 2 && (onStop ? onStop() : void send())}
      >
        {onStop ? 'Stop' : 'Send'}
      </Button>
    </Group>
  );
}
