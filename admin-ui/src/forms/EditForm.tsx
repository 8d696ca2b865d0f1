import { isEqual, pickBy } from 'es-toolkit';
import type { ReactNode } from 'react';
import { dataOf, type Call } from '../api/client';
import { hasStatus, isMissing, Refusal } from '../api/errors';
import { Conflict } from './conflict';
import type { Values } from './context';
import { Form, type FormProps } from './Form';

const MAX_ATTEMPTS = 3;

/** A change that is ready to send. */
export interface Write<S, B> {
  /** Only the fields that the user changed. */
  body: Partial<B>;
  /** Every field, for a route that replaces them all. */
  whole: B;
  /** `If-Match`, so that the server refuses the write if anyone else's came first. */
  headers: Record<string, string>;
  stored: S;
}

/** How a form reads and writes one stored thing. */
export interface Resource<S, B> {
  read: () => Promise<{ data?: S; response?: Response }>;
  write: (change: Write<S, B>) => Call<S>;
}

interface Props<S, V, B>
  extends Resource<S, B>, Pick<FormProps<V, unknown>, 'check' | 'label' | 'readOnly' | 'children'> {
  stored: S;
  valuesOf: (stored: S) => V;
  /** The request's body for these values. It may refuse them. */
  bodyOf: (values: V, stored: S) => B;
  success?: string;
  result?: (stored: S) => ReactNode;
  /** What to say if it has been deleted meanwhile. */
  gone?: string;
  /** For the rare save that means something even when nothing has changed. */
  savesUnchanged?: boolean;
}

/** A form for something that is stored. Its save never undoes what someone else changed while it was open. */
export function EditForm<S, V extends object, B extends object>(props: Props<S, V, B>) {
  const { stored, valuesOf, bodyOf, read, write, success, result, gone, savesUnchanged, ...form } = props;

  async function readAgain() {
    try {
      const { data, response } = await read();
      return { latest: data as S, tag: response?.headers.get('ETag') };
    } catch (error) {
      if (!isMissing(error)) throw error;
      throw new Refusal(gone ?? 'Not saved: this was deleted while you were editing.', null, 404);
    }
  }

  async function save(values: V, base: V, attempt = 1): Promise<{ stored: S; written: boolean }> {
    const { latest, tag } = await readAgain();
    const unchanged = { stored: latest, written: false };
    if (isEqual(values, base) && !savesUnchanged) return unchanged;
    const theirs = valuesOf(latest);
    if (!isEqual(theirs, base)) throw new Conflict(theirs as Values);

    const whole = bodyOf(values, latest);
    const before = bodyOf(base, latest);
    const body = pickBy(whole, (value, field) => !isEqual(value, before[field as keyof B]));
    if (Object.keys(body).length === 0 && !savesUnchanged) return unchanged;
    try {
      const headers: Record<string, string> = tag ? { 'If-Match': tag } : {};
      return { stored: await dataOf(write({ body, whole, headers, stored: latest })), written: true };
    } catch (error) {
      // Someone wrote between the read and the write. Reading again shows what they changed.
      if (hasStatus(error, 412) && attempt < MAX_ATTEMPTS) return save(values, base, attempt + 1);
      throw error;
    }
  }

  return (
    <Form
      {...form}
      initial={valuesOf(stored)}
      submit={(values, base) => save(values, base)}
      valuesAfter={(reply) => valuesOf(reply.stored)}
      success={({ written }) => (written ? success : 'No changes to save')}
      result={result && ((reply) => result(reply.stored))}
    />
  );
}
