import { Button, Group, Stack, ThemeIcon, VisuallyHidden } from '@mantine/core';
import { Check } from 'lucide-react';
import { Link } from 'react-router';
import { useAgents, useKeys, useProviders } from '../../api/resources';
import { useOrg } from '../../shell/org';
import { DialogButton } from '../../ui/dialog';
import { Section } from '../../ui/layout';
import { Named } from '../../ui/values';
import { ProviderForm } from '../resources/ProviderForm';
import { useUsage } from '../usage/rows';

/** Undefined until everything is known, and once a first call has been made. */
function useSteps() {
  const { path } = useOrg();
  const [providers, agents, keys] = [useProviders().data, useAgents().data, useKeys().data];
  const calls = useUsage(path, 'source').data?.filter(({ source }) => source !== 'chat');
  if (!providers || !agents || !keys || calls?.length !== 0) return undefined;
  const exposed = agents.filter(({ a2a_enabled }) => a2a_enabled);
  const callable = exposed.find(({ slug }) => keys.some((key) => key.status === 'active' && key.agents.includes(slug)));
  const agent = callable ?? exposed[0] ?? agents[0];
  const integrate = agent && `agents/${agent.slug}/integrate`;
  const steps = [
    {
      title: 'Add a provider',
      text: 'OpenAI, Anthropic or a compatible API. Only model agents need one.',
      done: providers.length > 0,
      action: 'Add provider',
      dialog: <ProviderForm />,
    },
    {
      title: 'Create an agent',
      text: 'Choose a model and give it instructions.',
      done: agents.length > 0,
      action: 'Create agent',
      page: 'agents/new',
    },
    {
      title: 'Expose it and make a key',
      text: 'It gets its own A2A endpoint, which answers only the keys that you grant.',
      done: callable !== undefined,
      action: 'Open Integrate',
      page: integrate,
    },
    {
      title: 'Make a first call',
      text: 'Copy the ready curl and run it.',
      done: false,
      action: 'Get the curl',
      page: integrate,
    },
  ];
  const needsNoProvider = providers.length === 0 && agents.length > 0;
  return needsNoProvider ? steps.slice(1) : steps;
}

export function FirstSteps() {
  const { to } = useOrg();
  const steps = useSteps();
  if (!steps) return null;
  const next = steps.find(({ done }) => !done);
  return (
    <Section card title="Make your first A2A call" description="It takes about a minute.">
      <Stack component="ol" m={0} p={0}>
        {steps.map((step, index) => {
          const variant = step === next ? 'filled' : 'default';
          return (
            <Group component="li" key={step.title} gap="sm">
              <Group gap="sm" wrap="nowrap" flex="1 1 260px">
                <ThemeIcon
                  radius="xl"
                  fz={13}
                  fw={600}
                  data-tone={step.done ? 'good' : step === next ? 'accent' : 'neutral'}
                  bg="var(--fill)"
                  c="var(--ink)"
                >
                  {step.done ? <Check /> : index + 1}
                </ThemeIcon>
                <Named detail={step.text}>
                  {step.title} {step.done && <VisuallyHidden>(done)</VisuallyHidden>}
                </Named>
              </Group>
              {!step.done && step.dialog && (
                <DialogButton label={step.action} variant={variant}>
                  {step.dialog}
                </DialogButton>
              )}
              {!step.done && step.page && (
                <Button component={Link} to={to(step.page)} variant={variant}>
                  {step.action}
                </Button>
              )}
            </Group>
          );
        })}
      </Stack>
    </Section>
  );
}
