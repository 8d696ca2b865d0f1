import { Group } from '@mantine/core';
import { api } from '../../api/client';
import { Refusal } from '../../api/errors';
import { toast } from '../../api/queries';
import type { Schema } from '../../api/types';
import { ChoiceField } from '../../forms/ChoiceField';
import { useConfirmed } from '../../forms/confirm';
import { EditForm, type Write } from '../../forms/EditForm';
import { SelectField } from '../../forms/fields';
import { CountField } from '../../forms/NumberField';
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

const valuesOf = ({ content_retention: span }: Schema['Org']): Values => ({
  keep: span ? 'limited' : 'ever',
  ...readSpan(span ?? '90d'),
});

function bodyOf({ keep, amount, unit }: Values) {
  if (keep === 'ever') return { content_retention: null };
  // The API reads 0 as "for ever", the opposite of what it would mean here.
  if (!Number(amount)) throw new Refusal('Enter a number, 1 or more', 'amount');
  if (Number(amount) * UNITS[unit].seconds > MOST_SECONDS) throw new Refusal('Enter at most ten years', 'amount');
  return { content_retention: `${Number(amount)}${unit}` };
}

export function ContentRetention() {
  const { org, path, can } = useOrg();
  const confirmed = useConfirmed();
  // Only the API sets seconds.
  const units = Object.entries(UNITS)
    .filter(([unit]) => unit !== 's' || unit === valuesOf(org).unit)
    .map(([value, { noun }]) => ({ value, label: `${noun}s` }));

  async function write({ body, headers, stored }: Write<Schema['Org'], ReturnType<typeof bodyOf>>) {
    async function set() {
      const reply = await api.PATCH('/api/v1/orgs/{org}', { params: { path }, body, headers });
      toast('Content retention saved');
      return reply;
    }
    const span = body.content_retention;
    if (!span) return set();
    const time = spanInWords(span);
    confirmed({
      label: 'Erase older content',
      title: `Erase content after ${time}?`,
      consequence: [
        `What was said in every task that ended more than ${time} ago is erased at once, and in other tasks as they reach that age. This cannot be undone.`,
        "Each task's IDs, state, reason, times and charges stay, and so does who decided its approvals.",
      ],
      run: set,
    }).run();
    // The form shows the stored setting until the new one is confirmed.
    return { data: stored };
  }

  return (
    <Section
      card
      title="Content retention"
      description="How long messages, answers, tool calls and files are kept. An owner or admin can change it, but support access cannot."
    >
      <EditForm
        stored={org}
        valuesOf={valuesOf}
        bodyOf={bodyOf}
        read={() => api.GET('/api/v1/orgs/{org}', { params: { path } })}
        write={write}
        label="Save retention"
        readOnly={!can.decide}
      >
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
      </EditForm>
    </Section>
  );
}
