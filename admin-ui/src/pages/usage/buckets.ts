import { addDays, daysBetween, monthOf, monthsBetween, shortDay, shortMonth } from '../../lib/dates';
import type { Range } from './range';

interface Row {
  day?: string;
}

const MOST_DAYS = 100;
const MOST_MONTHS = 60;

export const isDaily = ({ from, to }: Range) => daysBetween(from, to) < MOST_DAYS;

function periodsOf(range: Range, rows: Row[]) {
  if (isDaily(range)) {
    return Array.from({ length: daysBetween(range.from, range.to) + 1 }, (_, index) => addDays(range.from, index));
  }
  const all = monthsBetween(monthOf(range.from), monthOf(range.to));
  if (all.length <= MOST_MONTHS) return all;
  // A range of centuries is drawn only where it has rows.
  const days = rows.flatMap(({ day }) => day ?? []).sort();
  return monthsBetween(monthOf(days[0] ?? range.to), monthOf(days.at(-1) ?? range.to));
}

/** The rows of each day, or of each month of a long range, including those with none. */
export function buckets<T extends Row>(range: Range, rows: T[]) {
  const daily = isDaily(range);
  const all = new Map(
    periodsOf(range, rows).map((period) => [
      period,
      { label: (daily ? shortDay : shortMonth)(period), rows: [] as T[] },
    ]),
  );
  for (const row of rows) {
    const { day = '' } = row;
    all.get(daily ? day : monthOf(day))?.rows.push(row);
  }
  return [...all.values()];
}
