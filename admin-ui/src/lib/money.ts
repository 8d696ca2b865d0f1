import { Refusal } from '../api/errors';

const MICROS = 1_000_000;
export const CENT = 10_000;

const format = (minimumFractionDigits: number, maximumFractionDigits: number) =>
  new Intl.NumberFormat('en-US', { style: 'currency', currency: 'USD', minimumFractionDigits, maximumFractionDigits });
const [cents, trimmed, full] = [format(2, 2), format(2, 6), format(6, 6)];

/** To the cent, except under a dollar: a run can cost a small fraction of one. */
export const money = (micros: number) => (Math.abs(micros) < MICROS ? trimmed : cents).format(micros / MICROS);

/** Every digit that matters, for prices and limits. */
export const preciseMoney = (micros: number) => trimmed.format(micros / MICROS);

/** All six decimals, so that a column can be added up. Adding 0 turns -0 into 0. */
export const exactMoney = (micros: number) => full.format(micros / MICROS + 0);

const decimalsOf = (micros: number) => preciseMoney(micros).replace(/^.*\./, '').length;

/**
 * One format for a column, so that its points line up. It has as many decimals as any amount needs. With `rounded`,
 * as for `money`, an amount of a dollar or more needs only cents.
 */
export function columnMoney(amounts: number[], rounded = false) {
  const deciding = rounded ? amounts.filter((micros) => Math.abs(micros) < MICROS) : amounts;
  const decimals = Math.max(2, ...deciding.map(decimalsOf));
  const column = format(decimals, decimals);
  return (micros: number) => column.format(micros / MICROS + 0);
}

/** Rounded down, so that it never promises funds that are not there. */
export const funds = (micros: number) => money(micros < MICROS ? micros : micros - (micros % CENT));

export const toDollars = (micros: number | null | undefined) =>
  micros == null ? '' : preciseMoney(micros).replace(/[$,]/g, '');

/** Reads digits, not a float, which would turn 1.005 into 1,004,999 micro-dollars. */
export function toMicros(field: string, dollars: string) {
  const [, sign, whole = '', fraction = ''] =
    /^(-?)\$?(\d{1,3}(?:,\d{3})+|\d*)(?:\.(\d{0,6}))?$/.exec(dollars.trim()) ?? [];
  const micros = Number(whole.replaceAll(',', '') + fraction.padEnd(6, '0'));
  if (!whole && !fraction)
    throw new Refusal('Enter an amount in dollars, such as 12.50, with up to six decimals', field);
  if (!Number.isSafeInteger(micros)) throw new Refusal('This amount is too large', field);
  return sign ? -micros : micros;
}

export const toOptionalMicros = (field: string, dollars: string) => (dollars.trim() ? toMicros(field, dollars) : null);
