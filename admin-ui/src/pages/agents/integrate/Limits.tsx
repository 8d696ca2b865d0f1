import { pick } from 'es-toolkit';
import { Refusal } from '../../../api/errors';
import { DurationField } from '../../../forms/DurationField';
import { EditForm } from '../../../forms/EditForm';
import { DollarField, SwitchField } from '../../../forms/fields';
import { CountField } from '../../../forms/NumberField';
import { toDollars, toOptionalMicros } from '../../../lib/money';
import { useCapNotes } from '../../../shell/caps';
import { useOrg } from '../../../shell/org';
import { Columns, Section } from '../../../ui/layout';
import { useSettingsResource, type Settings } from './settings';

const valuesOf = (settings: Settings) => ({
  ...pick(settings, [
    'rate_limit',
    'max_tasks',
    'max_steps',
    'run_timeout',
    'pause_timeout',
    'task_ttl',
    'allow_jwt',
    'show_tool_calls',
    'share_caller_identity',
  ]),
  max_task_cost_micros: toDollars(settings.max_task_cost_micros),
});

function bodyOf({ max_task_cost_micros: cost, ...values }: ReturnType<typeof valuesOf>) {
  // An emptied field could mean "the default" or "no limit", so ask.
  const empty = Object.entries(values).find(([, value]) => value === '');
  if (empty) throw new Refusal('Enter a limit, or 0 for none', empty[0]);
  return { ...values, max_task_cost_micros: toOptionalMicros('max_task_cost_micros', cost) };
}

export function Limits({ settings }: { settings: Settings }) {
  const { can } = useOrg();
  const caps = useCapNotes();
  const resource = useSettingsResource();
  return (
    <Section card title="Limits" description="A count or a time of 0 is no limit.">
      <EditForm
        {...resource}
        stored={settings}
        valuesOf={valuesOf}
        bodyOf={bodyOf}
        success="Limits saved"
        readOnly={!can.manage}
      >
        <Columns min={260}>
          <CountField
            name="rate_limit"
            label="Requests a minute"
            description={caps.rate('For each key without its own.')}
          />
          <CountField
            name="max_tasks"
            label="Tasks in flight"
            description={caps.tasks('Likewise. Paused tasks do not count.')}
          />
          <CountField name="max_steps" label="Model steps" description="In one turn." />
          <DurationField name="run_timeout" label="Run timeout" description="For one turn." />
          <DurationField name="pause_timeout" label="Pause timeout" description="For an answer or a decision." />
          <DurationField
            name="task_ttl"
            label="Callers can fetch a task for"
            description="After it ends. It stays in Activity."
          />
          <DollarField
            name="max_task_cost_micros"
            label="Cost of a task"
            placeholder="No cap"
            description="Portico's charge and the model cost, with sub-agents. A cap refuses unpriced models, and 0 allows nothing."
          />
          <SwitchField
            name="show_tool_calls"
            label="Show tool calls"
            description="Callers see each call and its result."
          />
          <SwitchField name="allow_jwt" label="Accept tokens" description="Lets in JWTs from trusted issuers." />
          <SwitchField
            name="share_caller_identity"
            label="Share the caller's identity"
            description="Its backend or connectors get the key's name or the user's, and not only IDs."
          />
        </Columns>
      </EditForm>
    </Section>
  );
}
