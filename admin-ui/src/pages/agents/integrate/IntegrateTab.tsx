import { Switch } from '@mantine/core';
import { useAction } from '../../../api/queries';
import { useOrg } from '../../../shell/org';
import { CopyField } from '../../../ui/code';
import { Loaded, ReadOnlyNotice } from '../../../ui/feedback';
import { Section } from '../../../ui/layout';
import { useAgent } from '../current';
import { Examples } from './Examples';
import { Grants } from './Grants';
import { KnowledgeAndModels, LeftoverKnowledge } from './KnowledgeAndModels';
import { Limits } from './Limits';
import { useSettings, useSettingsResource, type Settings } from './settings';

function Exposure({ settings }: { settings: Settings }) {
  const { can } = useOrg();
  const change = useAction(useSettingsResource().write);
  const toggle = (
    <Switch
      size="md"
      aria-label="Expose over A2A"
      disabled={!can.manage}
      checked={(change.isPending ? change.variables.body : settings).enabled}
      onChange={(event) => change.mutate({ body: { enabled: event.target.checked } })}
    />
  );
  const description = settings.enabled
    ? 'The endpoint answers only the keys that you grant. Exposing an agent does not publish it.'
    : 'Give this agent an endpoint that other agents can call. While this is off, it answers 404 to everyone.';
  return (
    <Section card title="Expose over A2A" description={description} actions={toggle}>
      {settings.enabled && (
        <>
          <CopyField label="Endpoint" note="POST, A2A JSON-RPC" value={settings.endpoint_url} />
          <CopyField label="Agent card" note="Public" value={settings.card_url} />
          <Examples settings={settings} />
        </>
      )}
    </Section>
  );
}

export function IntegrateTab() {
  const { can } = useOrg();
  const { runtime } = useAgent().agent;
  return (
    <Loaded query={useSettings()}>
      {(settings) => (
        <>
          {!can.manage && <ReadOnlyNotice />}
          <Exposure settings={settings} />
          <Grants settings={settings} />
          {runtime.kind === 'llm' && <KnowledgeAndModels settings={settings} runtime={runtime} />}
          {runtime.kind !== 'llm' && settings.knowledge_base && <LeftoverKnowledge base={settings.knowledge_base} />}
          <Limits settings={settings} />
        </>
      )}
    </Loaded>
  );
}
