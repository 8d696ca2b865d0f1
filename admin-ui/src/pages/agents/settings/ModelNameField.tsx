import { Text } from '@mantine/core';
import { matchingModels, useModels } from '../../../api/models';
import { useProviders } from '../../../api/resources';
import { SuggestField } from '../../../forms/fields';
import { deploymentHint } from '../../resources/vendors';

/** Suggests the provider's models, and takes any name: a list can be incomplete, or fail. */
export function ModelNameField({ name, provider }: { name: string; provider: string }) {
  const { data: names = [], error } = useModels(provider);
  const chosen = useProviders().data?.find(({ id }) => id === provider);
  const hint = (chosen && deploymentHint(chosen)) ?? 'Pick one that the provider lists, or type any name.';
  const failure = error && (
    <Text span inherit c="var(--warn)" display="block" style={{ overflowWrap: 'anywhere' }}>
      Its models could not be listed. {error.message}
    </Text>
  );
  return (
    <SuggestField
      name={name}
      label="Model name"
      data={names}
      filter={({ search }) => matchingModels(names, search).map((value) => ({ value, label: value }))}
      description={
        <>
          {hint} {failure}
        </>
      }
    />
  );
}
