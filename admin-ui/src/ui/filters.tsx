import { NativeSelect, SegmentedControl } from '@mantine/core';
import { choices, keyOf } from '../lib/text';
import { SOURCE_NAMES } from './badges';

export interface FilterProps {
  value: string | undefined;
  onChange: (value: string) => void;
}

interface SelectProps extends FilterProps {
  label: string;
  all: string;
  options: { value: string; label: string }[];
  /** What to call a value from the address that no option has. Without it, the value itself. */
  unlisted?: string;
}

export function SelectFilter({ label, all, options, unlisted, value = '', onChange }: SelectProps) {
  const data = [{ value: '', label: all }, ...options];
  if (!data.some((option) => option.value === value)) data.push({ value, label: unlisted ?? value });
  return (
    <NativeSelect
      aria-label={label}
      maw={220}
      styles={{ input: { textOverflow: 'ellipsis' } }}
      data={data}
      value={value}
      onChange={(event) => onChange(event.target.value)}
    />
  );
}

const SOURCES = [{ value: 'all', label: 'All sources' }, ...choices(SOURCE_NAMES)];

export const asSource = (text?: string) => keyOf(SOURCE_NAMES, text);

export function SourceFilter({ value, onChange }: FilterProps) {
  return (
    <SegmentedControl
      aria-label="Source"
      data={SOURCES}
      value={asSource(value) ?? 'all'}
      onChange={(next) => onChange(next === 'all' ? '' : next)}
    />
  );
}
