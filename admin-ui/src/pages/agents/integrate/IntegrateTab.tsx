import { useOrg } from '../../../shell/org';
import { Loaded, ReadOnlyNotice } from '../../../ui/feedback';
import { useAgent } from '../current';
import { ClientCredentials } from './ClientCredentials';
import { A2aDoor, McpDoor, OpenAiDoor } from './doors';
import { Grants } from './Grants';
import { KnowledgeAndModels, LeftoverKnowledge } from './KnowledgeAndModels';
import { Limits } from './Limits';
import { useSettings } from './settings';

export function IntegrateTab() {
  const { can } = useOrg();
  const { runtime } = useAgent().agent;
  return (
    <Loaded query={useSettings()}>
      {(settings) => (
        <>
          {!can.manage && <ReadOnlyNotice />}
          <A2aDoor settings={settings} />
          <Grants settings={settings} />
          <McpDoor settings={settings} />
          <OpenAiDoor settings={settings} />
          <ClientCredentials settings={settings} />
          {runtime.kind === 'llm' && <KnowledgeAndModels settings={settings} runtime={runtime} />}
          {runtime.kind !== 'llm' && settings.knowledge_base && <LeftoverKnowledge base={settings.knowledge_base} />}
          <Limits settings={settings} />
        </>
      )}
    </Loaded>
  );
}
