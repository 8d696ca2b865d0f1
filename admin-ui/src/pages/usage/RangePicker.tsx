import { Group, NativeSelect, TextInput } from '@mantine/core';
import { useState } from 'react';
import { isDay } from '../../lib/dates';
import { Notice } from '../../ui/feedback';
import { Muted } from '../../ui/values';
import { presets, type Range } from './range';

export const BACKWARDS = <Notice tone="warn">The period ends before it starts.</Notice>;

interface DayProps {
  label: string;
  value: string;
  optional: boolean;
  onChange: (day: string) => void;
}

/** A date is incomplete for a while as it is typed, and must not be put back in that time. */
function DayInput({ label, value, optional, onChange }: DayProps) {
  // It holds only while the day that it was typed over is the one in force.
  const [typed, setTyped] = useState<{ day: string; over: string; refused?: boolean }>();
  if (typed && typed.over !== value) setTyped(undefined);
  const isUsable = ({ value: day, validity }: HTMLInputElement) =>
    day ? isDay(day) && day >= '1000' : optional && !validity.badInput;
  function type(input: HTMLInputElement) {
    setTyped({ day: input.value, over: value });
    if (isUsable(input)) onChange(input.value);
  }
  function leave(input: HTMLInputElement) {
    if (!isUsable(input)) return setTyped({ day: input.value, over: value, refused: true });
    setTyped(undefined);
    if (input.value !== value) onChange(input.value);
  }
  return (
    <TextInput
      type="date"
      aria-label={label}
      max="9999-12-31"
      value={typed?.day ?? value}
      error={typed?.refused && 'Enter a date that exists'}
      onChange={(event) => type(event.target)}
      onBlur={(event) => leave(event.target)}
    />
  );
}

interface Props {
  range: Range;
  onChange: (range: Range) => void;
  /** The periods to choose from. */
  named?: Record<string, Range>;
}

export function RangePicker({ range, onChange, named = presets() }: Props) {
  const current = Object.entries(named).find(([, { from, to }]) => from === range.from && to === range.to)?.[0];
  const optional = Object.values(named).some(({ from }) => !from);
  return (
    <>
      <NativeSelect
        aria-label="Period"
        data={[...Object.keys(named), ...(current ? [] : ['Custom'])]}
        value={current ?? 'Custom'}
        onChange={(event) => onChange(named[event.target.value] ?? range)}
      />
      <Group gap={6} wrap="nowrap">
        <DayInput
          optional={optional}
          label="From (UTC)"
          value={range.from}
          onChange={(from) => onChange({ ...range, from })}
        />
        <Muted>to</Muted>
        <DayInput optional={optional} label="To (UTC)" value={range.to} onChange={(to) => onChange({ ...range, to })} />
      </Group>
    </>
  );
}
