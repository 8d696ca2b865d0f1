import { Refusal } from '../../../api/errors';
import { CountField, SwitchField, TextField } from '../../../forms/fields';
import { Form } from '../../../forms/Form';
import { useOrg } from '../../../shell/org';
import { Columns, Section } from '../../../ui/layout';
import { useSaveSettings, type Settings } from './settings';

export function Limits({ settings }: { settings: Settings }) {
  const { can } = useOrg();
  const save = useSaveSettings();
  const { rate_limit, max_tasks, max_steps, run_timeout, pause_timeout, task_ttl, allow_jwt, show_tool_calls } =
    settings;
  const initial = {
    rate_limit,
    max_tasks,
    max_steps,
    run_timeout,
    pause_timeout,
    task_ttl,
    allow_jwt,
    show_tool_calls,
  };
  function submit(values: typeof initial) {
    // An emptied field could mean "the default" or "no limit", so ask.
    const empty = Object.entries(values).find(([, value]) => value === '');
    if (empty) throw new Refusal('Enter a limit, or 0 for none', empty[0]);
    return save(values);
  }
  return (
    <Section card title="Limits" description="A limit of 0 is none. Write times like 90s, 30m, 72h or 7d.">
      <Form initial={initial} submit={submit} success="Limits saved" readOnly={!can.manage}>
        <Columns min={260}>
          <CountField name="rate_limit" label="Requests a minute" description="For each key without its own." />
          <CountField name="max_tasks" label="Tasks in flight" description="Likewise. Paused tasks do not count." />
          <CountField name="max_steps" label="Model steps" description="In one turn." />
          <TextField name="run_timeout" label="Run timeout" description="For one turn." />
          <TextField name="pause_timeout" label="Pause timeout" description="For an answer or a decision." />
          <TextField
            name="task_ttl"
            label="Callers can fetch a task for"
            description="After it ends. It stays in Activity."
          />
          <SwitchField
            name="show_tool_calls"
            label="Show tool calls"
            description="Callers see each call and its result."
          />
          <SwitchField name="allow_jwt" label="Accept tokens" description="Lets in JWTs from trusted issuers." />
        </Columns>
      </Form>
    </Section>
  );
}
