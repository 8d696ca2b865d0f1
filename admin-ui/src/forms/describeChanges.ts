// Says what someone else changed, in the words of the form's own labels.

import { isEqual, isPlainObject } from 'es-toolkit';
import { spanInWords } from '../lib/durations';
import { capitalize } from '../lib/text';
import { rowsByName } from './merge';

function rowChanges(noun: string, before: unknown[], after: unknown[]) {
  const old = rowsByName(before);
  const now = rowsByName(after);
  const changes = [...new Set([...old.keys(), ...now.keys()])]
    .filter((name) => !isEqual(old.get(name), now.get(name)))
    .map((name) => {
      const verb = !now.has(name) ? 'removed' : old.has(name) ? 'changed' : 'added';
      return `${capitalize(noun)} “${name}”: ${verb}`;
    });
  return changes.length > 0 ? changes : [`${capitalize(noun)}s: changed`];
}

/** A value as its input would show it. Undefined for a list, which may hold ids. */
function shownAs(input: HTMLElement, value: unknown) {
  if (typeof value === 'boolean') return value ? 'on' : 'off';
  if (typeof value !== 'string' && typeof value !== 'number') return undefined;
  const options = [...input.querySelectorAll<HTMLOptionElement | HTMLInputElement>('option, [type=radio]')];
  if (options.length > 0) {
    const option = options.find((each) => each.value === value);
    return option && `“${option.ariaLabel ?? option.textContent}”`;
  }
  if (value === '') return 'empty';
  return 'duration' in input.dataset ? spanInWords(String(value)) : `“${value}”`;
}

/** One line for each change. A field that is not on screen has no label, and is left out. */
export function describeChanges(form: HTMLElement, before: unknown, after: unknown, path: string[] = []): string[] {
  if (isEqual(before, after)) return [];
  if (isPlainObject(before) && isPlainObject(after)) {
    return Object.keys(after).flatMap((key) => describeChanges(form, before[key], after[key], [...path, key]));
  }
  const input = form.querySelector<HTMLElement>(`[data-field="${CSS.escape(path.join('.'))}"]`);
  if (!input) return [];
  const { label, noun } = input.dataset;
  if (noun) return rowChanges(noun, before as unknown[], after as unknown[]);
  const shown = shownAs(input, after);
  return [shown ? `${label}: changed to ${shown}` : `${label}: changed`];
}
