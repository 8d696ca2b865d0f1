// Each way to call the agent: its switch, and while that is on, its address and a first call.

import { Switch } from '@mantine/core';
import type { ReactNode } from 'react';
import { useAction } from '../../../api/queries';
import { useOrg } from '../../../shell/org';
import { CopyField } from '../../../ui/code';
import { Notice } from '../../../ui/feedback';
import { Section } from '../../../ui/layout';
import { useAgent } from '../current';
import { Examples, RUN_HINT } from './Examples';
import { DOORS, publicUrl, useSettingsResource, type Settings } from './settings';
import { frameworks, javascript, mcpHost, mcpPython, openai, python, shell } from './snippets';

interface Props {
  settings: Settings;
}

interface DoorProps extends Props {
  door: keyof typeof DOORS;
  whileOn: string;
  whileOff: string;
  children: ReactNode;
}

function Door({ settings, door, whileOn, whileOff, children }: DoorProps) {
  const { can } = useOrg();
  const change = useAction(useSettingsResource().write);
  const isOn = settings[door];
  const toggle = (
    <Switch
      size="md"
      aria-label={DOORS[door]}
      disabled={!can.manage}
      checked={(change.isPending ? change.variables.body : settings)[door]}
      onChange={(event) => change.mutate({ body: { [door]: event.target.checked } })}
    />
  );
  return (
    <Section card title={DOORS[door]} description={isOn ? whileOn : whileOff} actions={toggle}>
      {isOn &&
        (settings.enabled ? children : <Notice tone="warn">It answers nobody until {DOORS.enabled} is on too.</Notice>)}
    </Section>
  );
}

export function A2aDoor({ settings }: Props) {
  const { curl, endpoint_url, card_url } = settings;
  const examples = {
    curl: shell(curl),
    Python: python(endpoint_url),
    JavaScript: javascript(endpoint_url),
    ...Object.fromEntries(frameworks(endpoint_url)),
  };
  return (
    <Door
      settings={settings}
      door="enabled"
      whileOn="The endpoint answers only the keys that you grant. Exposing an agent does not publish it."
      whileOff="Give this agent an endpoint that other agents can call. While this is off, it answers 404 to everyone."
    >
      <CopyField label="Endpoint" note="POST, A2A JSON-RPC" value={endpoint_url} />
      <CopyField label="Agent card" note="Public" value={card_url} />
      <Examples label="Example call" of={examples} />
    </Door>
  );
}

export function McpDoor({ settings }: Props) {
  const { slug } = useAgent().agent;
  const url = `${settings.endpoint_url}/mcp`;
  return (
    <Door
      settings={settings}
      door="mcp"
      whileOn="MCP clients call this agent as a tool, with the same keys, limits and prices."
      whileOff="Let MCP clients call this agent as a tool. While this is off, they do not see it."
    >
      <CopyField
        label="MCP endpoint"
        note="Streamable HTTP"
        value={url}
        hint={`For all of a key's agents at once, use ${publicUrl(settings)}/api/v1/mcp.`}
      />
      <Examples
        label="Example MCP call"
        of={{ 'MCP SDK': mcpPython(url, slug), 'Host configuration': mcpHost(url, slug) }}
        hint="Set PORTICO_KEY to a key with access. In a host's configuration, put the key in place of YOUR_KEY."
      />
    </Door>
  );
}

export function OpenAiDoor({ settings }: Props) {
  const { slug } = useAgent().agent;
  const url = `${publicUrl(settings)}/api/v1/openai`;
  return (
    <Door
      settings={settings}
      door="openai"
      whileOn="Clients of chat completions call this agent as a model, with the same keys, limits and prices."
      whileOff="Let clients of chat completions call this agent as a model. While this is off, they do not see it."
    >
      <CopyField label="Base URL" value={url} />
      <CopyField label="Model ID" value={slug} />
      <CopyField label="OpenAI SDK example" value={openai(url, slug)} hint={RUN_HINT} />
    </Door>
  );
}
