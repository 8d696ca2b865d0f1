// Text inputs, since a number input drops what it cannot read, and so would turn 1.5 into 15 and 32k into 32.

import { TextInput, type TextInputProps } from '@mantine/core';
import { useState } from 'react';
import { useBinding } from './context';

type Props = TextInputProps & { name: string; label: string };

/** Its value is a number, or else the text: '' while it is empty, and anything that the form will refuse. */
function NumberField({ pattern, ...props }: Props & { pattern: string }) {
  const binding = useBinding(props);
  const change = binding.onChange as (value: number | string) => void;
  const value = (binding.value ?? '') as number | string;
  const [typed, setTyped] = useState('');
  const read = (text: string) => (new RegExp(`^(${pattern})$`).test(text) ? Number(text.replaceAll(',', '')) : text);
  return (
    <TextInput
      {...binding}
      {...props}
      autoComplete="off"
      pattern={pattern}
      // What was typed stays as it is, such as the 0 that 0.05 passes through.
      value={read(typed) === value ? typed : String(value)}
      onChange={(event) => {
        const text = event.target.value.trim();
        setTyped(text);
        change(read(text));
      }}
    />
  );
}

export const CountField = (props: Props) => (
  <NumberField
    inputMode="numeric"
    pattern="\d{1,15}|[1-9]\d{0,2}(,\d{3}){1,4}"
    data-if-invalid="Enter a whole number in digits, such as 1200"
    {...props}
  />
);

export const DecimalField = (props: Props) => (
  <NumberField
    inputMode="decimal"
    pattern="\d{0,9}\.?\d{1,9}"
    data-if-invalid="Enter a number with a point, such as 0.7"
    {...props}
  />
);
