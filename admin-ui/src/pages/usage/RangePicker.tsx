import { Group, NativeSelect, TextInput } from '@mantine/core';
import { useState } from 'react';
import { isDay } from '../../lib/dates';
import { Muted } from '../../ui/values';
import { presets, type Range } from './range';

/** A date is incomplete for a while as it is typed, and must not be put back in that time. */
function DayInput({ label, value, onChange }: { label: string; value: string; onChange: (day: string) => void }) {
  const [draft, setDraft] = useState<string>();
  function type(day: string) {
    setDraft(day);
    if (isDay(day) && day >= '1000') onChange(day);
  }
  return (
    <TextInput
      type="date"
      aria-label={label}
      max="9999-12-31"
      value={draft ?? value}
      onChange={(event) => type(event.target.value)}
      onBlur={() => setDraft(undefined)}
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
  return (
    <>
      <NativeSelect
        aria-label="Period"
        data={[...Object.keys(named), ...(current ? [] : ['Custom'])]}
        value={current ?? 'Custom'}
        onChange={(event) => onChange(named[event.target.value] ?? range)}
      />
      <Group gap={6} wrap="nowrap">
        <DayInput label="From (UTC)" value={range.from} onChange={(from) => onChange({ ...range, from })} />
        <Muted>to</Muted>
        <DayInput label="To (UTC)" value={range.to} onChange={(to) => onChange({ ...range, to })} />
      </Group>
    </>
  );
}
