import { Group, Stack } from '@mantine/core';
import { Paperclip } from 'lucide-react';
import { json } from '../lib/json';
import { CodeBlock } from '../ui/code';
import { Muted, Verbatim } from '../ui/values';
import { stepOf, type Part } from './parts';
import { StepCard } from './StepCard';

function OnePart({ part }: { part: Part }) {
  const step = stepOf(part);
  if (step) return <StepCard step={step} />;
  if (part.text !== undefined) return <Verbatim>{part.text}</Verbatim>;
  if (part.data !== undefined) return <CodeBlock label="data">{json(part.data)}</CodeBlock>;
  // A caller chose this URL, so it is neither linked nor loaded.
  return (
    <Group gap={6}>
      <Paperclip /> {part.filename ?? 'File'} <Muted>{part.mediaType}</Muted> {part.url && <code>{part.url}</code>}
    </Group>
  );
}

export function PartList({ of }: { of: Part[] }) {
  return (
    <Stack gap="xs">
      {of.map((part, index) => (
        <OnePart key={index} part={part} />
      ))}
    </Stack>
  );
}
