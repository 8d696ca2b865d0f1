import { Radio, Text } from '@mantine/core';
import { Columns } from '../ui/layout';
import classes from './ChoiceField.module.css';
import { useBinding } from './context';

interface Props {
  name: string;
  label: string;
  options: { value: string; label: string; description: string }[];
}

/** Radio buttons as cards, for a choice that needs explaining. */
export function ChoiceField({ name, label, options }: Props) {
  const { disabled, ...binding } = useBinding({ name, label });
  return (
    <Radio.Group label={label} {...binding}>
      <Columns min={190} gap={10}>
        {options.map(({ value, label, description }) => (
          <label key={value} className={classes.choice}>
            <Radio size="xs" mt={3} value={value} disabled={disabled} aria-label={label} />
            <span>
              <Text span display="block" fw={550}>
                {label}
              </Text>
              <Text span display="block" c="dimmed" size="xs">
                {description}
              </Text>
            </span>
          </label>
        ))}
      </Columns>
    </Radio.Group>
  );
}
