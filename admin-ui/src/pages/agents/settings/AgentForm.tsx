import { Divider } from '@mantine/core';
import { useCatalog, useProviders } from '../../../api/resources';
import type { Agent, Schema } from '../../../api/types';
import { ChoiceField } from '../../../forms/ChoiceField';
import { EditForm } from '../../../forms/EditForm';
import { LongTextField, SelectField, TagsField, TextField } from '../../../forms/fields';
import { Form } from '../../../forms/Form';
import { LabelFields, labelRows, labelsToSend } from '../../../forms/labels';
import { useOrg } from '../../../shell/org';
import { Notice } from '../../../ui/feedback';
import { Columns } from '../../../ui/layout';
import { agentResource, useAgent } from '../current';
import { useModelCheck } from '../useModelCheck';
import { ModelFields } from './ModelFields';
import { RemoteFields } from './RemoteFields';
import { modelsOf, offers, RUNTIMES, runtimeSpec, runtimeValues, type RuntimeValues } from './runtime';
import { checkSecrets } from './secrets';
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

const valuesOf = (agent?: Agent) => ({
  name: agent?.name ?? '',
  description: agent?.description ?? '',
  tags: agent?.tags ?? [],
  skills: agent?.skills ?? [],
  labels: labelRows(agent?.labels),
  runtime: runtimeValues(agent?.runtime),
});

type Values = ReturnType<typeof valuesOf>;

/** What the forms for a new agent and for a stored one share. */
function useAgentForm(agent?: Agent) {
  const firstProvider = useProviders().data?.[0]?.id ?? '';
  const models = useModelCheck(modelsOf(agent?.runtime));

  // Until one is picked, the list shows its first provider.
  const asShown = (runtime: RuntimeValues) => ({ ...runtime, provider: runtime.provider || firstProvider });

  function bodyOf({ runtime, labels, ...card }: Values, stored?: Agent): Schema['NewAgent'] {
    checkSecrets(runtime, stored?.runtime);
    return { ...card, labels: labelsToSend(labels), runtime: runtimeSpec(asShown(runtime)) };
  }

  const check = ({ runtime }: Values) => models.check(modelsOf(runtimeSpec(asShown(runtime))));

  const fields = ({ runtime }: Values) => (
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
      <Divider color="var(--line)" />
      <LabelFields />
      {models.progress}
    </>
  );
  return { bodyOf, check, fields };
}

export function NewAgentForm({ create }: { create: (body: Schema['NewAgent']) => Promise<unknown> }) {
  const { bodyOf, check, fields } = useAgentForm();
  return (
    <Form initial={valuesOf()} check={check} submit={(values) => create(bodyOf(values))} label="Create agent">
      {fields}
    </Form>
  );
}

export function EditAgentForm() {
  const { can } = useOrg();
  const { agent, path } = useAgent();
  const { bodyOf, check, fields } = useAgentForm(agent);
  return (
    <EditForm<Agent, Values, Schema['AgentPatch']>
      {...agentResource(path)}
      stored={agent}
      valuesOf={valuesOf}
      bodyOf={bodyOf}
      check={check}
      success="Agent saved"
      readOnly={!can.manage}
    >
      {fields}
    </EditForm>
  );
}
