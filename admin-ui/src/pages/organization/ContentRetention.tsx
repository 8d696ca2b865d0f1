import { Group } from '@mantine/core';
import { api } from '../../api/client';
import { Refusal } from '../../api/errors';
import { toast } from '../../api/queries';
import { ChoiceField } from '../../forms/ChoiceField';
import { useConfirmed } from '../../forms/confirm';
import { CountField, SelectField } from '../../forms/fields';
import { Form } from '../../forms/Form';
import { readSpan, spanInWords, UNITS, type Unit } from '../../lib/durations';
import { useOrg } from '../../shell/org';
import { Section } from '../../ui/layout';

const MOST_SECONDS = 3650 * UNITS.d.seconds;

const CHOICES = [
  { value: 'ever', label: 'Keep for ever', description: 'Until a conversation is deleted or its caller is erased.' },
  { value: 'limited', label: 'Erase after a time', description: "Counted from each task's end." },
];

interface Values {
  keep: string;
  amount: number | '';
  unit: Unit;
}

export function ContentRetention() {
  const { org, path, can } = useOrg();
  const confirmed = useConfirmed();
  const stored = org.content_retention;
  const initial: Values = { keep: stored ? 'limited' : 'ever', ...readSpan(stored ?? '90d') };
  // Only the API sets seconds.
  const units = Object.entries(UNITS)
    .filter(([unit]) => unit !== 's' || unit === initial.unit)
    .map(([value, { noun }]) => ({ value, label: `${noun}s` }));

  async function set(content_retention: string | null) {
    await api.PATCH('/api/v1/orgs/{org}', { params: { path }, body: { content_retention } });
    toast('Content retention saved');
  }

  async function submit({ keep, amount, unit }: Values) {
    if (keep === 'ever') return set(null);
    // The API reads 0 as "for ever", the opposite of what it would mean here.
    if (!Number(amount)) throw new Refusal('Enter a number, 1 or more', 'amount');
    if (Number(amount) * UNITS[unit].seconds > MOST_SECONDS) throw new Refusal('Enter at most ten years', 'amount');
    const span = `${Number(amount)}${unit}`;
    const time = spanInWords(span);
    confirmed({
      label: 'Erase older content',
      title: `Erase content after ${time}?`,
      consequence: [
        `What was said in every task that ended more than ${time} ago is erased at once, and in other tasks as they reach that age. This cannot be undone.`,
        "Each task's IDs, state, reason, times and charges stay, and so does who decided its approvals.",
      ],
      run: () => set(span),
    }).run();
  }

  return (
    <Section
      card
      title="Content retention"
      description="How long messages, answers, tool calls and files are kept. An owner or admin can change it, but support access cannot."
    >
      {/* It resets, so that a cancelled confirmation leaves the stored setting on show. */}
      <Form initial={initial} submit={submit} label="Save retention" resets readOnly={!can.decide}>
        {({ keep }) => (
          <>
            <ChoiceField name="keep" label="What was said in a task" options={CHOICES} />
            {keep === 'limited' && (
              <Group gap="xs" align="flex-start">
                <CountField name="amount" label="Erase after" w={140} />
                <SelectField name="unit" label="Unit" data={units} />
              </Group>
            )}
          </>
        )}
      </Form>
    </Section>
  );
}
