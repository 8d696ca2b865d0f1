import { api, dataOf } from '../../../api/client';
import { testModel } from '../../../api/models';
import { useAction } from '../../../api/queries';
import { plural } from '../../../lib/text';
import { useOrg } from '../../../shell/org';
import { TestButton, TestResult } from '../../../ui/connectionTest';
import { Section } from '../../../ui/layout';
import { Facts } from '../../../ui/values';
import { HealthBadge } from '../badges';
import { useAgent } from '../current';
import { modelsOf } from './runtime';

/** A test of a model agent's model, and of each of its fallbacks. */
export function ModelConnection() {
  const { agent, path } = useAgent();
  const test = useAction(() => Promise.all(modelsOf(agent.runtime).map(({ choice }) => testModel(path.org, choice))));
  return (
    <Section
      card
      title="Connection"
      description="The test sends one short request to the saved model, and to each fallback. Only the provider charges for it."
      actions={<TestButton label="Test connection" busy={test.isPending} run={() => test.mutate()} />}
    >
      {test.data?.map((result, index) => (
        <TestResult key={index} of={result} />
      ))}
    </Section>
  );
}

/** A remote agent's health, and a test of it. */
export function RemoteConnection() {
  const { can } = useOrg();
  const { agent, path } = useAgent();
  const test = useAction(() =>
    dataOf(api.POST('/api/v1/orgs/{org}/agents/{slug}/connection-test', { params: { path } })),
  );
  const wait = agent.health?.retry_after_seconds;
  const button = can.manage && <TestButton label="Test connection" busy={test.isPending} run={() => test.mutate()} />;
  return (
    <Section
      card
      title="Connection"
      description="Health follows recent calls. The test uses the saved settings, runs nothing and is free."
      actions={button}
    >
      <Facts
        of={{
          Health: <HealthBadge agent={agent} />,
          'Failures in a row': agent.health?.consecutive_failures,
          'Next call let through': wait == null ? null : `In ${plural(wait, 'second')}`,
        }}
      />
      <TestResult of={test.data} />
    </Section>
  );
}
