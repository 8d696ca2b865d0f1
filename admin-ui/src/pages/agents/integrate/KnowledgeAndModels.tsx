import { Button } from '@mantine/core';
import { useAction } from '../../../api/queries';
import { optionsOf, useKnowledgeBases } from '../../../api/resources';
import type { Schema } from '../../../api/types';
import { EditForm } from '../../../forms/EditForm';
import { SelectField, TagsField, TextField } from '../../../forms/fields';
import { orNull } from '../../../lib/text';
import { useOrg } from '../../../shell/org';
import { Notice } from '../../../ui/feedback';
import { Columns, Section } from '../../../ui/layout';
import { useModelCheck } from '../useModelCheck';
import { useSettingsResource, type Settings } from './settings';

const valuesOf = ({ knowledge_base, model, allowed_models }: Settings) => ({
  knowledge_base: knowledge_base ?? '',
  model: model ?? '',
  allowed_models,
});

type Values = ReturnType<typeof valuesOf>;

const bodyOf = (values: Values) => ({
  ...values,
  knowledge_base: orNull(values.knowledge_base),
  model: orNull(values.model.trim()),
});

/** A base that was chosen while the agent ran a model. It cannot be deleted until it is detached. */
export function LeftoverKnowledge({ base }: { base: string }) {
  const { can } = useOrg();
  const { write } = useSettingsResource();
  const name = useKnowledgeBases().data?.find(({ id }) => id === base)?.name ?? 'A knowledge base';
  const detach = useAction(() => write({ body: { knowledge_base: null } }), 'Knowledge base detached');
  const button = can.manage && (
    <Button variant="default" aria-busy={detach.isPending} onClick={() => detach.mutate()}>
      Detach
    </Button>
  );
  const description = `${name} is attached for A2A calls, and cannot be deleted while it is.`;
  return <Section card title="Knowledge" description={description} actions={button} />;
}

export function KnowledgeAndModels({ settings, runtime }: { settings: Settings; runtime: Schema['LlmSpec'] }) {
  const { can } = useOrg();
  const resource = useSettingsResource();
  const bases = useKnowledgeBases().data;
  function modelOf(values: Values) {
    const { provider, reasoning_effort, temperature } = runtime;
    const model = values.model.trim();
    return model ? [{ field: 'model', choice: { provider, model, reasoning_effort, temperature } }] : [];
  }
  const models = useModelCheck(modelOf(valuesOf(settings)));
  return (
    <Section
      card
      title="Knowledge and models"
      description="These apply to calls by A2A, MCP and OpenAI's API, and not to chat."
    >
      <EditForm
        {...resource}
        stored={settings}
        valuesOf={valuesOf}
        bodyOf={bodyOf}
        check={(values) => models.check(modelOf(values))}
        success="Knowledge and models saved"
        readOnly={!can.manage}
      >
        {({ knowledge_base }) => (
          <>
            <SelectField
              name="knowledge_base"
              label="Knowledge base"
              data={[{ value: '', label: 'None' }, ...optionsOf(bases)]}
              description="Calls read no documents unless you choose a base."
            />
            {knowledge_base && (
              <Notice tone="warn">Its documents become answerable to anyone who can call this agent.</Notice>
            )}
            <Columns min={280}>
              <TextField
                name="model"
                label="Model for A2A calls"
                placeholder={`Same as the agent (${runtime.model})`}
                description="The provider and its key stay the same."
              />
              <TagsField
                name="allowed_models"
                label="Models that callers may choose"
                description="A caller names one in its message's metadata, as portico/model. Empty is the safe setting."
              />
            </Columns>
            {models.progress}
          </>
        )}
      </EditForm>
    </Section>
  );
}
