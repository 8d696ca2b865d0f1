import { Refusal } from '../api/errors';
import { preciseMoney } from '../lib/money';
import { capitalize } from '../lib/text';
import type { Values } from './context';

/** The API has maps by name, as in `headers.Host`, where a form has rows: `headers.0`. */
function toFormPath(field: string, values: Values) {
  for (const [list, rows] of Object.entries(values)) {
    if (!Array.isArray(rows)) continue;
    for (const [index, row] of (rows as { name?: string }[]).entries()) {
      const prefix = `${list}.${row.name}`;
      if (`${field}.`.startsWith(`${prefix}.`)) return `${list}.${index}${field.slice(prefix.length)}`;
    }
  }
  return field.replace(/\[(\d+)]/g, '.$1');
}

/** Refuses what the browser knows to be wrong. A date that does not exist would otherwise be read as empty. */
export function checkInputs(form: HTMLFormElement) {
  const { ifInvalid, path } = form.querySelector<HTMLElement>('[data-if-invalid]:invalid')?.dataset ?? {};
  if (ifInvalid) throw new Refusal(ifInvalid, path);
}

/** Finds the input that an error is about: its own, or else the first inside it, or else the one around it. */
export function placeError(error: Error, form: HTMLFormElement, values: Values) {
  if (!(error instanceof Refusal) || !error.field) return undefined;
  const wanted = toFormPath(error.field, values);
  const inputs = [...form.querySelectorAll<HTMLElement>('[data-path]')].map((input) => ({
    input,
    path: input.dataset.path ?? '',
  }));
  const found =
    inputs.find(({ path }) => path === wanted) ??
    inputs.find(({ path }) => path.startsWith(`${wanted}.`)) ??
    inputs.find(({ path }) => wanted.startsWith(`${path}.`));

  let message = error.problem;
  // The server counts in micro-dollars, and the field is in dollars.
  if (error.field.includes('_micros') && error.status) {
    message = message.replace(/-?\d+/g, (micros) => preciseMoney(Number(micros)));
  }
  return found && { ...found, message: capitalize(message) };
}
