import { Group, Stack } from '@mantine/core';
import { Paperclip } from 'lucide-react';
import { json } from '../lib/json';
import { CodeBlock } from '../ui/code';
import { Muted, Verbatim } from '../ui/values';
import { Markdown } from './Markdown';
import { stepOf, type Part } from './parts';
import { StepCard } from './StepCard';
import { useToolLabel } from './useToolLabel';

/** How the server words a request for the caller's approval. */
const APPROVAL_PROMPT = /^Approve or reject: (.+)\.$/;

function ApprovalPrompt({ tools }: { tools: string }) {
  const labelOf = useToolLabel();
  return <Verbatim>{`Approve or reject: ${tools.split(', ').map(labelOf).join(', ')}.`}</Verbatim>;
}

function OnePart({ part, markdown }: { part: Part; markdown?: boolean }) {
  const step = stepOf(part);
  if (step) return <StepCard step={step} />;
  const tools = part.text?.match(APPROVAL_PROMPT)?.[1];
  if (tools) return <ApprovalPrompt tools={tools} />;
  if (part.text !== undefined) return markdown ? <Markdown>{part.text}</Markdown> : <Verbatim>{part.text}</Verbatim>;
  if (part.data !== undefined) return <CodeBlock label="data">{json(part.data)}</CodeBlock>;
  // A caller chose this URL, so it is neither linked nor loaded.
  return (
    <Group gap={6}>
      <Paperclip /> {part.filename ?? 'File'} <Muted>{part.mediaType}</Muted> {part.url && <code>{part.url}</code>}
    </Group>
  );
}

/** `markdown` is for what an agent wrote. */
export function PartList({ of, markdown }: { of: Part[]; markdown?: boolean }) {
  return (
    <Stack gap="xs">
      {of.map((part, index) => (
        <OnePart key={index} part={part} markdown={markdown} />
      ))}
    </Stack>
  );
}
