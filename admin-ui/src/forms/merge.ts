// Joins two people's edits of the same form.

import { intersection, isEqual, isPlainObject, mapValues } from 'es-toolkit';

export type Side = 'mine' | 'theirs';

/** What tells a row from the others of its list, wherever it has moved to. */
export const rowName = (row: unknown) =>
  String(isPlainObject(row) ? (row.name ?? row.tool ?? row.model ?? row.uri) : row);

export const rowsByName = (rows: unknown[]) => new Map(rows.map((row) => [rowName(row), row]));

/** Undefined if the rows cannot be told apart, or if I have reordered them. */
function mergeRows(base: unknown[], mine: unknown[], theirs: unknown[], winner: Side) {
  if ([base, mine, theirs].some((rows) => rowsByName(rows).size < rows.length)) return undefined;
  const baseNames = base.map(rowName);
  const myNames = mine.map(rowName);
  if (!isEqual(intersection(myNames, baseNames), intersection(baseNames, myNames))) return undefined;

  // Their order, with each of my other rows after the one that it followed.
  const names = theirs.map(rowName);
  let place = 0;
  for (const name of myNames) {
    if (!names.includes(name)) names.splice(place, 0, name);
    place = names.indexOf(name) + 1;
  }
  const baseRows = rowsByName(base);
  const myRows = rowsByName(mine);
  const theirRows = rowsByName(theirs);
  return names
    .map((name) => merge(baseRows.get(name), myRows.get(name), theirRows.get(name), winner))
    .filter((row) => row !== undefined);
}

/** `base` with both sides' changes. Where they changed the same thing, the `winner` decides. */
export function merge<T>(base: T, mine: T, theirs: T, winner: Side): T {
  if (isEqual(mine, base)) return theirs;
  if (isEqual(theirs, base)) return mine;
  if (isPlainObject(base) && isPlainObject(mine) && isPlainObject(theirs)) {
    return mapValues(mine, (value, key) => merge<unknown>(base[key], value, theirs[key], winner)) as T;
  }
  if (Array.isArray(base) && Array.isArray(mine) && Array.isArray(theirs)) {
    const rows = mergeRows(base, mine, theirs, winner);
    if (rows) return rows as T;
  }
  return winner === 'mine' ? mine : theirs;
}
