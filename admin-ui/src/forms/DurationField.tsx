import { Group, NativeSelect, TextInput } from '@mantine/core';
import { UNITS } from '../lib/durations';
import { useBinding } from './context';

const UNIT_OPTIONS = Object.entries(UNITS).map(([value, { noun }]) => ({ value, label: `${noun}s` }));

/** A number and a unit. Its value is as the API writes it, such as `30m`. */
export function DurationField({ name, label, description }: { name: string; label: string; description: string }) {
  const binding = useBinding({ name, label });
  const change = binding.onChange as (span: string) => void;
  const span = binding.value as string;
  const amount = span.slice(0, -1);
  const unit = span.slice(-1);
  return (
    // Not a number input, which drops what it cannot read, and so would turn 1.5 into 15.
    <TextInput
      {...binding}
      label={label}
      description={description}
      inputMode="numeric"
      autoComplete="off"
      required
      withAsterisk={false}
      pattern="\d+"
      data-duration
      data-if-invalid="Enter a whole number, and choose its unit beside it"
      value={amount}
      onChange={(event) => change(event.target.value.trim() + unit)}
      inputContainer={(input) => (
        <Group gap="xs" wrap="nowrap" align="flex-start">
          <div style={{ flex: 1 }}>{input}</div>
          <NativeSelect
            aria-label={`${label}: unit`}
            data={UNIT_OPTIONS}
            disabled={binding.disabled}
            value={unit}
            onChange={(event) => change(amount + event.target.value)}
          />
        </Group>
      )}
    />
  );
}
