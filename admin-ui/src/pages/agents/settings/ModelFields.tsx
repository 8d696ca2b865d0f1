import { Group, Stack, Text } from '@mantine/core';
import { optionsOf, useAgentOptions, useConnectors, useProviders } from '../../../api/resources';
import type { Schema } from '../../../api/types';
import { LongTextField, ManyField, SelectField } from '../../../forms/fields';
import { CountField, DecimalField } from '../../../forms/NumberField';
import { Rows } from '../../../forms/Rows';
import { choices } from '../../../lib/text';
import { useOrg } from '../../../shell/org';
import { TestButton, TestResult } from '../../../ui/connectionTest';
import { DialogButton } from '../../../ui/dialog';
import { Notice } from '../../../ui/feedback';
import { Columns } from '../../../ui/layout';
import { ProviderForm } from '../../resources/ProviderForm';
import { useModelTest } from '../../resources/useModelTest';
import { ModelNameField } from './ModelNameField';
import { BUILTIN_OPTIONS, samplingOf, type RuntimeValues } from './runtime';

const MAX_FALLBACKS = 4;

const EFFORTS: Record<Schema['ReasoningEffort'] | '', string> = {
  '': "The model's own",
  none: 'None',
  minimal: 'Minimal',
  low: 'Low',
  medium: 'Medium',
  high: 'High',
  xhigh: 'Extra high',
  max: 'Max',
};

interface Props {
  runtime: RuntimeValues;
}

function ModelTest({ runtime }: Props) {
  const test = useModelTest({ provider: runtime.provider, model: runtime.model, ...samplingOf(runtime) });
  return (
    <>
      <Group gap="xs">
        <TestButton label="Test model" busy={test.busy} run={() => test.run()} />
        <Text c="dimmed" size="xs" flex="1 1 200px">
          Sends one short request with these settings. Saving a change to them does so too.
        </Text>
      </Group>
      <TestResult of={test.result} />
    </>
  );
}

function Fallbacks({ runtime }: Props) {
  const providers = useProviders().data;
  return (
    <Stack gap="xs" role="group" aria-label="Fallbacks">
      <div>
        <Text fw={500}>Fallbacks</Text>
        <Text c="dimmed" size="xs">
          Up to {MAX_FALLBACKS} other models, tried in order when a step fails before any text.
        </Text>
      </div>
      <Rows
        name="runtime.fallbacks"
        noun="fallback"
        blank={{ provider: runtime.provider, model: '' }}
        max={MAX_FALLBACKS}
        fieldWidth={240}
        ordered
      >
        {(row, { provider }) => (
          <>
            <SelectField name={`${row}.provider`} label="Provider" data={optionsOf(providers)} />
            <ModelNameField name={`${row}.model`} provider={provider} />
          </>
        )}
      </Rows>
    </Stack>
  );
}

/** `self` is the agent being edited, which cannot be its own sub-agent. */
export function ModelFields({ runtime, self }: Props & { self?: string }) {
  const { can } = useOrg();
  const [providers, connectors] = [useProviders().data, useConnectors().data];
  const others = useAgentOptions().filter(({ value }) => value !== self);
  const addProvider = (
    <DialogButton label="Add provider" variant="default">
      <ProviderForm />
    </DialogButton>
  );
  return (
    <>
      {providers?.length === 0 && (
        <Notice tone="accent" action={addProvider}>
          A model needs a provider, and you have none yet.
        </Notice>
      )}
      <Columns min={280}>
        <SelectField name="runtime.provider" label="Provider" data={optionsOf(providers)} />
        <ModelNameField name="runtime.model" provider={runtime.provider} />
      </Columns>
      <Columns min={280}>
        <SelectField name="runtime.reasoning_effort" label="Reasoning effort" data={choices(EFFORTS)} />
        <DecimalField
          name="runtime.temperature"
          label="Temperature"
          placeholder="The model's own"
          description="From 0 to 2. Many reasoning models take none."
        />
      </Columns>
      {can.manage && runtime.provider && <ModelTest runtime={runtime} />}
      <LongTextField
        name="runtime.instructions"
        label="Instructions"
        rows={5}
        description="On an A2A call, Portico adds that the caller is an untrusted outsider."
      />
      <Columns min={280}>
        <ManyField
          name="runtime.connectors"
          label="Connectors"
          data={optionsOf(connectors)}
          description="MCP servers whose tools it may call."
        />
        <ManyField
          name="runtime.sub_agents"
          label="Sub-agents"
          data={others}
          description="Agents that it may hand work to."
        />
      </Columns>
      <Columns min={280}>
        <SelectField
          name="runtime.builtin_tools"
          label="Built-in tools"
          data={BUILTIN_OPTIONS}
          description="ask_user asks the caller, and create_report attaches a report."
        />
        <CountField name="runtime.tool_budget" label="Tool calls in a turn" placeholder="50" />
        <CountField
          name="runtime.max_output_tokens"
          label="Output tokens in a step"
          placeholder="32,000"
          description="Thinking counts too."
        />
      </Columns>
      <LongTextField
        name="runtime.output_schema"
        label="Output schema"
        rows={2}
        spellCheck={false}
        styles={{ input: { fontFamily: 'var(--mantine-font-family-monospace)' } }}
        description="Optional. A JSON Schema that every answer must fit."
      />
      {runtime.provider && <Fallbacks runtime={runtime} />}
    </>
  );
}
