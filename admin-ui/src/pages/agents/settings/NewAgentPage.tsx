import { useNavigate } from 'react-router';
import { api, dataOf } from '../../../api/client';
import { warn } from '../../../api/queries';
import type { Schema } from '../../../api/types';
import { useOrg } from '../../../shell/org';
import { Card, Page } from '../../../ui/layout';
import { NewAgentForm } from './AgentForm';

export function NewAgentPage() {
  const { path, to } = useOrg();
  const navigate = useNavigate();
  async function create(body: Schema['NewAgent']) {
    const agent = await dataOf(api.POST('/api/v1/orgs/{org}/agents', { params: { path }, body }));
    // An agent that could not be reached opens beside its connection test.
    await navigate(to(`agents/${agent.slug}/${agent.warnings?.length ? 'settings' : 'integrate'}`));
    agent.warnings?.forEach((warning) => warn(warning));
  }
  return (
    <Page
      title="New agent"
      description="Nobody outside your organization can reach it until you expose it and grant a key."
      back={{ to: to('agents'), label: 'Agents' }}
    >
      <Card>
        <NewAgentForm create={create} />
      </Card>
    </Page>
  );
}
