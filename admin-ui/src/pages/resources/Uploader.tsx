import { Button, FileButton, Group, Progress, Stack, Text } from '@mantine/core';
import { Upload } from 'lucide-react';
import { useRef, useState, type DragEvent } from 'react';
import { Refusal } from '../../api/errors';
import { refresh } from '../../api/queries';
import { upload } from '../../api/upload';
import { capitalize } from '../../lib/text';
import { useOrg } from '../../shell/org';
import { Notice } from '../../ui/feedback';

const MAX_BYTES = 20 * 1024 ** 2;

interface Transfer {
  file: File;
  sent: number;
  error?: string;
}

function TransferRow({ file, sent, error }: Transfer) {
  if (error) {
    return (
      <Notice tone="bad">
        <strong>{file.name}</strong>: {error}
      </Notice>
    );
  }
  const percent = Math.round(sent * 100);
  return (
    <div>
      <Group justify="space-between" wrap="nowrap" mb={4}>
        <Text truncate>{file.name}</Text>
        <Text c="dimmed">{sent < 1 ? `${percent}%` : 'Indexing…'}</Text>
      </Group>
      <Progress value={percent} animated={sent === 1} aria-label={`Uploading ${file.name}`} />
    </div>
  );
}

export function Uploader({ base }: { base: string }) {
  const { org } = useOrg();
  const [transfers, setTransfers] = useState<Transfer[]>([]);
  const [over, setOver] = useState(false);
  const resetInput = useRef<() => void>(null);

  async function send(files: File[]) {
    // Otherwise, choosing the same file again would do nothing.
    resetInput.current?.();
    setTransfers((all) => [...all.filter(({ error }) => !error), ...files.map((file) => ({ file, sent: 0 }))]);
    for (const file of files) {
      const update = (change: Partial<Transfer>) =>
        setTransfers((all) => all.map((one) => (one.file === file ? { ...one, ...change } : one)));
      try {
        if (file.size > MAX_BYTES) throw new Error('It is over the limit of 20 MiB.');
        await upload(`/api/v1/orgs/${org.id}/knowledge-bases/${base}/documents`, file, (sent) => update({ sent }));
        await refresh();
        setTransfers((all) => all.filter((one) => one.file !== file));
      } catch (error) {
        update({ error: capitalize(error instanceof Refusal ? error.problem : (error as Error).message) });
      }
    }
  }

  const onDrag = (event: DragEvent) => {
    event.preventDefault();
    setOver(event.type === 'dragover');
    if (event.type === 'drop') void send([...event.dataTransfer.files]);
  };
  return (
    <Stack gap="sm">
      <Group
        justify="center"
        p="lg"
        bd="1px dashed var(--mantine-color-default-border)"
        bdrs={10}
        bg={over ? 'var(--accent-fill)' : 'var(--subtle)'}
        onDragOver={onDrag}
        onDragLeave={onDrag}
        onDrop={onDrag}
      >
        <FileButton resetRef={resetInput} multiple onChange={(files) => void send(files)}>
          {(props) => (
            <Button {...props} variant="default" leftSection={<Upload />}>
              Upload files
            </Button>
          )}
        </FileButton>
        <Text c="dimmed">
          or drop them here. PDF, Word, Excel, PowerPoint, text, Markdown, HTML or CSV, up to 20 MiB each.
        </Text>
      </Group>
      {transfers.map((transfer, index) => (
        <TransferRow key={index} {...transfer} />
      ))}
    </Stack>
  );
}
