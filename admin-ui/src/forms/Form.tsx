import { Button, Group, Stack } from '@mantine/core';
import { useForm } from '@mantine/form';
import { isEqual } from 'es-toolkit';
import { useEffect, useEffectEvent, useState, type ReactNode } from 'react';
import { isOutdated } from '../api/errors';
import { hideToast, refresh, toast, warn } from '../api/queries';
import { useCloseDialog, useHoldDialog } from '../ui/dialog';
import { Notice } from '../ui/feedback';
import { useUnsaved } from '../ui/unsaved';
import { Conflict, ConflictNotice, type ConflictProps } from './conflict';
import { FormContext, type Values } from './context';
import { describeChanges } from './describeChanges';
import { merge, type Side } from './merge';
import { checkInputs, placeError } from './placeError';

export interface FormProps<V, R> {
  /** Shaped like the request's body, so that the server's `field` names an input. */
  initial: V;
  /** Runs before `submit`, and may take a while. It refuses as `submit` does. */
  check?: (values: V) => Promise<void> | void;
  /** `base` is what the form held before the user's edits. */
  submit: (values: V, base: V) => Promise<R>;
  /** What the form holds once it is sent. Without it, what was typed. */
  valuesAfter?: (reply: R) => V;
  /** For something outside the form that depends on its values. */
  onEdit?: (values: V) => void;
  label?: string;
  success?: string | ((reply: R) => string | undefined);
  /** Takes the form's place once it is sent, as for a secret that is shown once. */
  result?: (reply: R) => ReactNode;
  /** Empties the form once it is sent. */
  resets?: boolean;
  /** For a form that stores nothing, such as a search. Leaving its page does not ask first. */
  transient?: boolean;
  readOnly?: boolean;
  look?: 'danger' | 'wide';
  children: ReactNode | ((values: V) => ReactNode);
}

/** Sends its values, and shows a refusal beside the field at fault. In a dialog, it closes when it is done. */
export function Form<V extends object, R>(props: FormProps<V, R>) {
  const { initial, label = 'Save', readOnly = false, look, children } = props;
  const form = useForm({ initialValues: initial as Values, onValuesChange: (values) => props.onEdit?.(values as V) });
  const close = useCloseDialog();
  const [sending, setSending] = useState(false);
  const [failure, setFailure] = useState<string>();
  const [conflict, setConflict] = useState<ConflictProps>();
  const [result, setResult] = useState<ReactNode>();

  const edited = !isEqual(form.values, form.getInitialValues());
  const isUnsaved = edited && !sending && !readOnly && !props.transient;
  useUnsaved(isUnsaved);
  // A request cannot be taken back, and its reply may hold a secret that is shown only once.
  useHoldDialog(sending ? 'request' : result ? 'result' : isUnsaved ? 'edits' : undefined);

  // An edited form keeps the values that it began with, so that its save can tell who changed what.
  const stored = JSON.stringify(initial);
  const follow = useEffectEvent(() => {
    if (edited && !readOnly) return;
    form.setInitialValues(initial as Values);
    form.reset();
  });
  useEffect(() => follow(), [stored, readOnly]);

  /** Carries the edits that were made since `base` over to newer values. */
  function moveOnto(newer: Values, base: Values, winner: Side) {
    form.setInitialValues(newer);
    form.setValues(merge(base, form.getValues(), newer, winner));
  }

  function finish(sent: V, reply: R) {
    void refresh();
    const success = typeof props.success === 'function' ? props.success(reply) : props.success;
    if (success) toast(success);
    if (props.resets) form.reset();
    else moveOnto((props.valuesAfter?.(reply) ?? sent) as Values, sent as Values, 'mine');
    if (props.result) setResult(props.result(reply));
    else close?.();
  }

  function showConflict({ theirs }: Conflict, element: HTMLFormElement) {
    const base = form.getInitialValues();
    function choose(winner: Side) {
      const before = form.getValues();
      moveOnto(theirs, base, winner);
      setConflict({ changes: describeChanges(element, before, form.getValues()) });
      element.querySelector<HTMLElement>('[type=submit]')?.focus();
    }
    const ifMine = merge(base, form.getValues(), theirs, 'mine');
    const ifTheirs = merge(base, form.getValues(), theirs, 'theirs');
    if (isEqual(ifMine, ifTheirs)) choose('mine');
    else setConflict({ changes: describeChanges(element, ifMine, ifTheirs), choose });
  }

  function fail(error: Error, element: HTMLFormElement) {
    // An earlier "Saved" would seem to be about this save.
    hideToast();
    if (error instanceof Conflict || isOutdated(error)) void refresh();
    // The user pressed Save and went to another page.
    if (!element.isConnected) return void warn(`Not saved. ${error.message}`);
    if (error instanceof Conflict) return showConflict(error, element);
    const place = placeError(error, element, form.getValues());
    if (place) form.setFieldError(place.path, place.message);
    else setFailure(error.message);
    place?.input.focus();
  }

  /** What is typed during a check is checked and sent too, or the save would undo it. */
  async function checkedValues(element: HTMLFormElement): Promise<V> {
    const values = form.getValues();
    checkInputs(element);
    await props.check?.(values as V);
    return values === form.getValues() ? (values as V) : checkedValues(element);
  }

  async function send(element: HTMLFormElement) {
    if (sending) return;
    form.clearErrors();
    setFailure(undefined);
    setConflict(undefined);
    setSending(true);
    try {
      const values = await checkedValues(element);
      finish(values, await props.submit(values, form.getInitialValues() as V));
    } catch (error) {
      fail(error as Error, element);
    } finally {
      setSending(false);
    }
  }

  if (result) {
    return (
      <Stack>
        {result}
        <Button ml="auto" autoFocus onClick={close}>
          Done
        </Button>
      </Stack>
    );
  }
  return (
    <form
      noValidate
      onSubmit={(event) => {
        event.preventDefault();
        void send(event.currentTarget);
      }}
    >
      <Stack>
        <FormContext value={{ form, readOnly }}>
          {typeof children === 'function' ? children(form.values as V) : children}
        </FormContext>
        {failure && <Notice tone="bad">{failure}</Notice>}
        {conflict && !readOnly && <ConflictNotice {...conflict} />}
        {!readOnly && (
          <Group justify={close ? 'flex-end' : 'flex-start'} gap="xs" mt={4}>
            {close && (
              <Button variant="default" disabled={sending} onClick={close}>
                Cancel
              </Button>
            )}
            {/* Not `loading`, which would disable the button and so drop the keyboard's focus. */}
            <Button
              type="submit"
              color={look === 'danger' ? 'red' : undefined}
              fullWidth={look === 'wide'}
              aria-busy={sending}
              mod={{ disabled: sending }}
              // The second click of a double click would save over a conflict before it was read.
              onClick={(event) => conflict && event.detail > 1 && event.preventDefault()}
            >
              {label}
            </Button>
          </Group>
        )}
      </Stack>
    </form>
  );
}
