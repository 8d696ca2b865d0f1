import { addDays, addMonths, monthOf, utcDay } from '../../lib/dates';

/** UTC days, both included. */
export interface Range {
  from: string;
  to: string;
}

export const lastDays = (days: number): Range => ({ from: addDays(utcDay(), 1 - days), to: utcDay() });

export const wholeMonth = (month: string): Range => ({
  from: `${month}-01`,
  to: addDays(`${addMonths(month, 1)}-01`, -1),
});

export function presets(): Record<string, Range> {
  const today = utcDay();
  const month = monthOf(today);
  return {
    'Last 7 days': lastDays(7),
    'Last 30 days': lastDays(30),
    'Last 90 days': lastDays(90),
    'This month': wholeMonth(month),
    'Last month': wholeMonth(addMonths(month, -1)),
    'Last 12 months': { from: `${addMonths(month, -11)}-01`, to: today },
  };
}

/** For a list, which needs no ends. */
export function openPresets(): Record<string, Range> {
  const { from: yesterday } = lastDays(2);
  return {
    'Any time': { from: '', to: '' },
    'Today (UTC)': lastDays(1),
    'Yesterday (UTC)': { from: yesterday, to: yesterday },
    ...presets(),
  };
}
