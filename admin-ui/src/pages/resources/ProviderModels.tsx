import { Button, Group, Stack, Text, TextInput } from '@mantine/core';
import { useState } from 'react';
import { matchingModels, useModels } from '../../api/models';
import type { Schema } from '../../api/types';
import { plural } from '../../lib/text';
import { TestButton, TestResult } from '../../ui/connectionTest';
import { Loaded } from '../../ui/feedback';
import { useModelTest } from './useModelTest';
import { deploymentHint } from './vendors';

function ModelList({ names, typed, pick }: { names: string[]; typed: string; pick: (name: string) => void }) {
  if (names.length === 0) return <Text c="dimmed">It lists no models.</Text>;
  return (
    <Stack gap="xs">
      <Text c="dimmed">It lists {plural(names.length, 'model')}. Pick one to test it, and the key with it.</Text>
      <Group role="group" aria-label="Models" gap={6} mah={190} p={4} m={-4} style={{ overflowY: 'auto' }}>
        {matchingModels(names, typed).map((name) => (
          <Button key={name} variant="default" size="xs" h={26} maw="100%" title={name} onClick={() => pick(name)}>
            {name}
          </Button>
        ))}
      </Group>
    </Stack>
  );
}

/** The models that a provider lists, and a test of any name. */
export function ProviderModels({ provider }: { provider: Schema['Provider'] }) {
  const models = useModels(provider.id);
  const [model, setModel] = useState('');
  const test = useModelTest({ provider: provider.id, model });
  function pick(name: string) {
    setModel(name);
    test.run(name);
  }
  return (
    <Stack>
      <Loaded query={models}>{(names) => <ModelList names={names} typed={model} pick={pick} />}</Loaded>
      <TextInput
        label="Model name"
        description={deploymentHint(provider) ?? 'The test sends it one short request.'}
        autoComplete="off"
        value={model}
        onChange={(event) => setModel(event.currentTarget.value)}
        onKeyDown={(event) => event.key === 'Enter' && test.run()}
        inputContainer={(input) => (
          <Group gap="xs" wrap="nowrap" align="flex-start">
            <div style={{ flex: 1 }}>{input}</div>
            <TestButton label="Test" busy={test.busy} run={() => test.run()} />
          </Group>
        )}
      />
      <TestResult of={test.result} />
    </Stack>
  );
}
