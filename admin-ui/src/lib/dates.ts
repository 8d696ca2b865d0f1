// Billing days and months are UTC, written as YYYY-MM-DD and YYYY-MM.

const DAY_MS = 86_400_000;

export const utcDay = (date = new Date()) => date.toISOString().slice(0, 10);

/** `Date` alone would take June 31 as July 1. */
export const isDay = (text: string) =>
  /^\d{4}-\d\d-\d\d$/.test(text) && !Number.isNaN(Date.parse(text)) && utcDay(new Date(text)) === text;

export const addDays = (day: string, days: number) => utcDay(new Date(Date.parse(day) + days * DAY_MS));

export const daysBetween = (from: string, to: string) => (Date.parse(to) - Date.parse(from)) / DAY_MS;

export const monthOf = (day: string) => day.slice(0, 7);

export function addMonths(month: string, months: number) {
  const date = new Date(`${month}-01`);
  date.setUTCMonth(date.getUTCMonth() + months);
  return monthOf(utcDay(date));
}

export function monthsBetween(first: string, last: string) {
  const ordinal = (month: string) => Number(month.slice(0, 4)) * 12 + Number(month.slice(5));
  return Array.from({ length: Math.max(0, ordinal(last) - ordinal(first) + 1) }, (_, index) => addMonths(first, index));
}

function utcFormat(options: Intl.DateTimeFormatOptions) {
  const format = new Intl.DateTimeFormat('en-US', { ...options, timeZone: 'UTC' });
  return (date: string) => format.format(new Date(date));
}

export const shortDay = utcFormat({ month: 'short', day: 'numeric' });
export const longDay = utcFormat({ dateStyle: 'medium' });
export const shortMonth = utcFormat({ month: 'short', year: 'numeric' });
export const longMonth = utcFormat({ month: 'long', year: 'numeric' });
export const utcTime = utcFormat({ dateStyle: 'medium', timeStyle: 'short', hourCycle: 'h23' });
