import { useKeys } from './resources';
import type { Schema } from './types';

type Key = Schema['Key'];

/** A key's name, with its last characters if another of `keys` has the same name. */
export function keyName({ id, name, hint }: Key, keys: Key[]) {
  const isShared = keys.some((other) => other.name === name && other.id !== id);
  return isShared && hint ? `${name} (…${hint})` : name;
}

/** Gives a function that names a key from its id, for a row that has only the id and the name. */
export function useKeyName() {
  // Each row of a table may ask, and every change refreshes the list anyway.
  const keys = useKeys({ staleTime: 15_000 }).data ?? [];
  return (id: string, name: string) => {
    const key = keys.find((each) => each.id === id);
    return key ? keyName({ ...key, name }, keys) : name;
  };
}
