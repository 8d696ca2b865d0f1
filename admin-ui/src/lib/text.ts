export const count = (value: number) => value.toLocaleString('en-US');

export const plural = (value: number, noun: string) => `${count(value)} ${noun}${value === 1 ? '' : 's'}`;

export const capitalize = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);

/** `key.created` and `input-required` as words. */
export const humanize = (name: string) => capitalize(name.replace(/[._-]/g, ' ').replace(/\boauth\b/, 'OAuth'));

export const labelsInWords = (labels: Record<string, string>) =>
  Object.entries(labels)
    .map(([name, value]) => `${name}: ${value}`)
    .join(' · ');

export function fileSize(bytes: number) {
  if (bytes < 1024) return plural(bytes, 'byte');
  return bytes < 1024 ** 2 ? `${(bytes / 1024).toFixed(1)} KiB` : `${(bytes / 1024 ** 2).toFixed(1)} MiB`;
}

/** An empty field is sent as null, which the API reads as "none" or "the default". */
export const orNull = <T>(value: T | '') => (value === '' ? null : value);

/** A table of labels, as the options of a select. */
export const choices = (labels: Record<string, string>) =>
  Object.entries(labels).map(([value, label]) => ({ value, label }));

/** Narrows text from the address, where anyone can type anything, to one of a table's keys. */
export const keyOf = <Key extends string>(table: Record<Key, unknown>, text = '') =>
  Object.hasOwn(table, text) ? (text as Key) : undefined;
