import { optionsOf, useKnowledgeBases } from '../../../api/resources';
import type { Schema } from '../../../api/types';
import { SelectField, TagsField, TextField } from '../../../forms/fields';
import { Form } from '../../../forms/Form';
import { orNull } from '../../../lib/text';
import { useOrg } from '../../../shell/org';
import { Notice } from '../../../ui/feedback';
import { Columns, Section } from '../../../ui/layout';
import { useModelCheck } from '../useModelCheck';
import { useSaveSettings, type Settings } from './settings';

export function KnowledgeAndModels({ settings, runtime }: { settings: Settings; runtime: Schema['LlmSpec'] }) {
  const { can } = useOrg();
  const [save, bases] = [useSaveSettings(), useKnowledgeBases().data];
  const initial = {
    knowledge_base: settings.knowledge_base ?? '',
    model: settings.model ?? '',
    allowed_models: settings.allowed_models,
  };
  function modelOf(values: typeof initial) {
    const { provider, reasoning_effort, temperature } = runtime;
    const model = values.model.trim();
    return model ? [{ field: 'model', choice: { provider, model, reasoning_effort, temperature } }] : [];
  }
  const models = useModelCheck(modelOf(initial));
  const submit = (values: typeof initial) =>
    save({ ...values, knowledge_base: orNull(values.knowledge_base), model: orNull(values.model.trim()) });
  return (
    <Section card title="Knowledge and models" description="These apply only to A2A calls.">
      <Form
        initial={initial}
        check={(values) => models.check(modelOf(values))}
        submit={submit}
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
      </Form>
    </Section>
  );
}
