import { count, plural } from './text';

/** A measured time, to about three digits. */
export function duration(ms: number) {
  if (ms < 1000) return `${ms}\u00a0ms`;
  if (ms < 60_000) return `${Number((ms / 1000).toPrecision(3))}\u00a0s`;
  if (ms < 3_600_000) return `${Number((ms / 60_000).toPrecision(3))}\u00a0min`;
  return `${count(Number((ms / 3_600_000).toPrecision(3)))}\u00a0h`;
}

export const between = (from: string, to: string) => duration(Math.max(0, Date.parse(to) - Date.parse(from)));

/** The units of a setting such as `30d`, largest first. */
export const UNITS = {
  d: { noun: 'day', seconds: 86_400 },
  h: { noun: 'hour', seconds: 3600 },
  m: { noun: 'minute', seconds: 60 },
  s: { noun: 'second', seconds: 1 },
};

export type Unit = keyof typeof UNITS;

/** Reads a setting as the server writes it, in the largest unit that fits: `72h` is 3 days. */
export function readSpan(span: string) {
  const seconds = parseInt(span) * UNITS[span.slice(-1) as Unit].seconds;
  const unit = (Object.keys(UNITS) as Unit[]).find((each) => seconds % UNITS[each].seconds === 0) ?? 's';
  return { amount: seconds / UNITS[unit].seconds, unit };
}

export function spanInWords(span: string) {
  const { amount, unit } = readSpan(span);
  return plural(amount, UNITS[unit].noun);
}
