import { Stack, Text } from '@mantine/core';
import { FileText } from 'lucide-react';
import { useState } from 'react';
import { useNavigate, useParams } from 'react-router';
import { api, dataOf } from '../../api/client';
import { useOne, usePages } from '../../api/queries';
import type { Schema } from '../../api/types';
import { ConfirmButton, useConfirmed } from '../../forms/confirm';
import { TextField } from '../../forms/fields';
import { Form } from '../../forms/Form';
import { RenameForm } from '../../forms/NameForm';
import { count, fileSize } from '../../lib/text';
import { useOrg } from '../../shell/org';
import { DataTable } from '../../ui/DataTable';
import { DialogButton } from '../../ui/dialog';
import { Loaded, Notice } from '../../ui/feedback';
import { Page, Section } from '../../ui/layout';
import { Named, Time, Verbatim } from '../../ui/values';
import { Uploader } from './Uploader';

interface Props {
  path: { org: string; base: string };
}

/** Runs of pages are shortened, as in "2, 5–9". */
function unreadNote(pages: number[]) {
  if (pages.length === 0) return undefined;
  const firsts = pages.filter((page, index) => pages[index - 1] !== page - 1);
  const lasts = pages.filter((page, index) => pages[index + 1] !== page + 1);
  const ranges = firsts.map((first, index) => (first === lasts[index] ? first : `${first}–${lasts[index]}`));
  return `${pages.length === 1 ? 'Page' : 'Pages'} ${ranges.join(', ')} could not be read. A scan needs OCR first.`;
}

function Documents({ path }: Props) {
  const { can } = useOrg();
  const confirmed = useConfirmed();
  const documents = usePages(['documents', path], (query) =>
    api.GET('/api/v1/orgs/{org}/knowledge-bases/{base}/documents', { params: { path, query } }),
  );
  return (
    <Section title="Documents">
      {can.manage && <Uploader base={path.base} />}
      <DataTable
        label="Documents"
        list={documents}
        empty={{ icon: FileText, title: 'No documents yet' }}
        columns={[
          { title: 'Name', cell: ({ name, unread_pages }) => <Named detail={unreadNote(unread_pages)}>{name}</Named> },
          { title: 'Uploaded', cell: ({ created_at }) => <Time at={created_at} /> },
          { title: 'Size', numeric: true, cell: ({ bytes }) => fileSize(bytes) },
          { title: 'Passages', numeric: true, cell: ({ chunks }) => count(chunks) },
        ]}
        actions={
          can.manage && {
            name: ({ name }) => name,
            items: ({ id, name }) => [
              confirmed({
                label: 'Delete',
                title: `Delete ${name}?`,
                consequence:
                  'Agents stop reading it from their next turn. Earlier answers stay in their conversations.',
                run: () =>
                  api.DELETE('/api/v1/orgs/{org}/knowledge-bases/{base}/documents/{document}', {
                    params: { path: { ...path, document: id } },
                  }),
              }),
            ],
          }
        }
      />
    </Section>
  );
}

function Search({ path }: Props) {
  const [passages, setPassages] = useState<Schema['Passage'][]>();
  async function search(query: { q: string }) {
    setPassages(
      (await dataOf(api.GET('/api/v1/orgs/{org}/knowledge-bases/{base}/search', { params: { path, query } }))).items,
    );
  }
  return (
    <Section
      card
      title="Try a question"
      description="See the passages that an agent would be given. Search matches words, not meanings."
    >
      <Form initial={{ q: '' }} submit={search} label="Search" transient>
        <TextField name="q" label="Question" />
      </Form>
      {passages?.length === 0 && <Notice>No passage holds any of those words.</Notice>}
      {passages?.map(({ document, text }, index) => (
        <Stack key={index} gap={2} p="sm" bg="var(--subtle)" bdrs={8}>
          <Text fw={550}>{document}</Text>
          <Verbatim>{text}</Verbatim>
        </Stack>
      ))}
    </Section>
  );
}

export function KnowledgeBasePage() {
  const { org, can, to } = useOrg();
  const navigate = useNavigate();
  const path = { org: org.id, base: useParams().base ?? '' };
  const read = () => api.GET('/api/v1/orgs/{org}/knowledge-bases/{base}', { params: { path } });
  const base = useOne(['base', path], read);
  async function remove() {
    await api.DELETE('/api/v1/orgs/{org}/knowledge-bases/{base}', { params: { path } });
    await navigate(to('knowledge'), { flushSync: true });
  }
  const actions = (stored: Schema['KnowledgeBase']) => (
    <>
      <DialogButton label="Rename" variant="default">
        <RenameForm
          stored={stored}
          read={read}
          write={({ whole: body, headers }) =>
            api.PATCH('/api/v1/orgs/{org}/knowledge-bases/{base}', { params: { path }, body, headers })
          }
        />
      </DialogButton>
      <ConfirmButton
        label="Delete"
        title={`Delete ${stored.name}?`}
        consequence="All of its documents are deleted. This cannot be undone."
        run={remove}
      />
    </>
  );
  return (
    <Loaded query={base}>
      {(stored) => (
        <Page
          title={stored.name}
          back={{ to: to('knowledge'), label: 'Knowledge' }}
          actions={can.manage && actions(stored)}
        >
          <Documents path={path} />
          {can.converse && <Search path={path} />}
        </Page>
      )}
    </Loaded>
  );
}
