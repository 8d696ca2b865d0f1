import { BookOpen, Plus } from 'lucide-react';
import { Link, useNavigate } from 'react-router';
import { api, dataOf } from '../../api/client';
import { useKnowledgeBases } from '../../api/resources';
import { NameForm } from '../../forms/NameForm';
import { count } from '../../lib/text';
import { useOrg } from '../../shell/org';
import { DataTable } from '../../ui/DataTable';
import { DialogButton } from '../../ui/dialog';
import { Page } from '../../ui/layout';
import { Time } from '../../ui/values';

export function KnowledgePage() {
  const { path, can, to } = useOrg();
  const navigate = useNavigate();
  async function create(body: { name: string }) {
    const base = await dataOf(api.POST('/api/v1/orgs/{org}/knowledge-bases', { params: { path }, body }));
    await navigate(to(`knowledge/${base.id}`));
  }
  const add = can.manage && (
    <DialogButton label="New knowledge base" leftSection={<Plus />}>
      <NameForm create={create} />
    </DialogButton>
  );
  return (
    <Page title="Knowledge" description="Documents that your agents answer from." actions={add}>
      <DataTable
        label="Knowledge bases"
        list={useKnowledgeBases()}
        empty={{
          icon: BookOpen,
          title: 'No knowledge bases yet',
          text: "Upload documents to one, then choose it in a chat or on an agent's Integrate tab.",
        }}
        columns={[
          { title: 'Name', cell: ({ id, name }) => <Link to={to(`knowledge/${id}`)}>{name}</Link> },
          { title: 'Created', cell: ({ created_at }) => <Time at={created_at} /> },
          { title: 'Passages', numeric: true, cell: ({ chunks }) => count(chunks) },
        ]}
      />
    </Page>
  );
}
