import { Divider } from '@mantine/core';
import { warn } from '../../../api/queries';
import { useCatalog, useProviders } from '../../../api/resources';
import type { Agent, Schema } from '../../../api/types';
import { ChoiceField } from '../../../forms/ChoiceField';
import { LongTextField, SelectField, TagsField, TextField } from '../../../forms/fields';
import { Form } from '../../../forms/Form';
import { useOrg } from '../../../shell/org';
import { Notice } from '../../../ui/feedback';
import { Columns } from '../../../ui/layout';
import { useModelCheck } from '../useModelCheck';
import { ModelFields } from './ModelFields';
import { RemoteFields } from './RemoteFields';
import { modelsOf, offers, RUNTIMES, runtimeSpec, runtimeValues, type RuntimeValues } from './runtime';
import { SkillFields } from './SkillFields';

const KINDS = Object.entries(RUNTIMES).map(([value, runtime]) => ({ value, ...runtime }));

function CommandField({ command }: { command: string }) {
  const commands = useCatalog().data?.acp_commands;
  return (
    <>
      {commands?.length === 0 && (
        <Notice>The operator of this Portico has offered your organization no coding agents.</Notice>
      )}
      <SelectField
        name="runtime.command"
        label="Program"
        maw={460}
        data={offers('Choose a program', commands, command)}
      />
    </>
  );
}

interface Props {
  agent?: Agent;
  send: (body: Schema['NewAgent']) => Promise<Agent>;
}

export function AgentForm({ agent, send }: Props) {
  const { can } = useOrg();
  const firstProvider = useProviders().data?.[0]?.id ?? '';
  const models = useModelCheck(modelsOf(agent?.runtime));
  const initial = {
    name: agent?.name ?? '',
    description: agent?.description ?? '',
    tags: agent?.tags ?? [],
    skills: agent?.skills ?? [],
    runtime: runtimeValues(agent?.runtime),
  };

  // Until one is picked, the list shows its first provider.
  const asShown = (runtime: RuntimeValues) => ({ ...runtime, provider: runtime.provider || firstProvider });

  async function save({ runtime, ...card }: typeof initial) {
    const saved = await send({ ...card, runtime: runtimeSpec(asShown(runtime)) });
    saved.warnings?.forEach((warning) => warn(warning));
  }

  return (
    <Form
      initial={initial}
      check={({ runtime }) => models.check(modelsOf(runtimeSpec(asShown(runtime))))}
      submit={save}
      label={agent ? 'Save' : 'Create agent'}
      success={agent && 'Agent saved'}
      readOnly={!can.manage}
    >
      {({ runtime }) => (
        <>
          <Columns min={280}>
            <TextField name="name" label="Name" />
            <TagsField name="tags" label="Tags" description="Optional. Press Enter after each." />
          </Columns>
          <LongTextField
            name="description"
            label="Description"
            rows={2}
            description="Callers read this on the public card, which lists no tools. The name and tags are public too."
          />
          <SkillFields agent={agent} />
          <Divider color="var(--line)" />
          <ChoiceField name="runtime.kind" label="Runtime" options={KINDS} />
          {runtime.kind === 'llm' && <ModelFields runtime={asShown(runtime)} self={agent?.slug} />}
          {runtime.kind === 'remote' && <RemoteFields runtime={runtime} />}
          {runtime.kind === 'acp' && <CommandField command={runtime.command} />}
          {models.progress}
        </>
      )}
    </Form>
  );
}
