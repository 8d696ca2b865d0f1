import { Button, Menu } from '@mantine/core';
import { Download } from 'lucide-react';
import { dataOf, type Call } from '../api/client';
import { useAction } from '../api/queries';
import { saveFile } from '../lib/download';
import { Named } from './values';

export interface CsvFile {
  label: string;
  detail: string;
  /** The parts of the file's name. */
  name: (string | undefined)[];
  load: () => Call<Blob>;
}

export function ExportMenu({ files }: { files: CsvFile[] }) {
  const save = useAction(async ({ name, load }: CsvFile) =>
    saveFile(`${['portico', ...name].filter(Boolean).join('_')}.csv`, await dataOf(load())),
  );
  return (
    <Menu>
      <Menu.Target>
        <Button variant="default" leftSection={<Download />} aria-busy={save.isPending}>
          {save.isPending ? 'Exporting…' : 'Export'}
        </Button>
      </Menu.Target>
      <Menu.Dropdown>
        {files.map((file) => (
          <Menu.Item key={file.label} onClick={() => save.mutate(file)}>
            <Named detail={file.detail}>{file.label}</Named>
          </Menu.Item>
        ))}
      </Menu.Dropdown>
    </Menu>
  );
}
