import { useNavigate } from 'react-router';
import { api } from '../../../api/client';
import { ConfirmButton } from '../../../forms/confirm';
import { useOrg } from '../../../shell/org';
import { ReadOnlyNotice } from '../../../ui/feedback';
import { Section } from '../../../ui/layout';
import { useAgent } from '../current';
import { EditAgentForm } from './AgentForm';
import { ModelConnection, RemoteConnection } from './Connection';
import { RemoteOAuth } from './RemoteOAuth';

const CONSEQUENCE =
  'Its endpoint stops answering, and its grants and open tasks end. Its usage and conversations stay.';

export function SettingsTab() {
  const { can, to } = useOrg();
  const { agent, path } = useAgent();
  const navigate = useNavigate();
  async function remove() {
    await api.DELETE('/api/v1/orgs/{org}/agents/{slug}', { params: { path } });
    await navigate(to('agents'), { flushSync: true });
  }
  return (
    <>
      {!can.manage && <ReadOnlyNotice />}
      {agent.oauth_status && <RemoteOAuth status={agent.oauth_status} />}
      {agent.runtime.kind === 'remote' && <RemoteConnection />}
      {/* The key clears a result once the runtime that it was about has changed. */}
      {agent.runtime.kind === 'llm' && can.manage && <ModelConnection key={JSON.stringify(agent.runtime)} />}
      <Section card title="Agent">
        <EditAgentForm />
      </Section>
      {can.manage && (
        <Section
          card
          title="Delete this agent"
          description={CONSEQUENCE}
          actions={
            <ConfirmButton
              label="Delete agent"
              title={`Delete ${agent.name}?`}
              consequence={CONSEQUENCE}
              run={remove}
            />
          }
        />
      )}
    </>
  );
}
