import { Button, Group, Stack } from '@mantine/core';
import { useForm } from '@mantine/form';
import { useEffect, useEffectEvent, useState, type ReactNode } from 'react';
import { refresh, toast } from '../api/queries';
import { useCloseDialog } from '../ui/dialog';
import { Notice } from '../ui/feedback';
import { FormContext, type Values } from './context';
import { placeError } from './placeError';

interface FormProps<V, R> {
  /** Shaped like the request's body, so that the server's `field` names an input. */
  initial: V;
  /** Runs before `submit`, and may take a while. It refuses as `submit` does. */
  check?: (values: V) => Promise<void>;
  submit: (values: V) => Promise<R>;
  label?: string;
  success?: string;
  /** Takes the form's place once it is sent, as for a secret that is shown once. */
  result?: (reply: R) => ReactNode;
  /** Empties the form once it is sent. */
  resets?: boolean;
  readOnly?: boolean;
  look?: 'danger' | 'wide';
  children: ReactNode | ((values: V) => ReactNode);
}

/** Sends its values, and shows a refusal beside the field at fault. In a dialog, it closes when it is done. */
export function Form<V extends object, R>(props: FormProps<V, R>) {
  const { initial, label = 'Save', readOnly = false, look, children } = props;
  const form = useForm({ initialValues: initial as Values });
  const close = useCloseDialog();
  const [sending, setSending] = useState(false);
  const [failure, setFailure] = useState<string>();
  const [result, setResult] = useState<ReactNode>();

  // Cached values are shown first. Saving them after newer ones have come would undo someone's change.
  const stored = JSON.stringify(initial);
  const follow = useEffectEvent(() => {
    const untouched = !form.isDirty();
    form.setInitialValues(initial as Values);
    if (untouched) form.reset();
  });
  useEffect(() => follow(), [stored]);

  function finish(reply: R) {
    void refresh();
    if (props.success) toast(props.success);
    if (props.resets) form.reset();
    else form.resetDirty();
    if (props.result) setResult(props.result(reply));
    else close?.();
  }

  /** What is typed during a check is checked and sent too, or the save would undo it. */
  async function checkedValues(): Promise<V> {
    const values = form.getValues();
    await props.check?.(values as V);
    return values === form.getValues() ? (values as V) : checkedValues();
  }

  async function send(element: HTMLFormElement) {
    if (sending) return;
    form.clearErrors();
    setFailure(undefined);
    setSending(true);
    try {
      finish(await props.submit(await checkedValues()));
    } catch (error) {
      const place = placeError(error as Error, element, form.getValues());
      if (place) form.setFieldError(place.path, place.message);
      else setFailure((error as Error).message);
      place?.input.focus();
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
        {!readOnly && (
          <Group justify={close ? 'flex-end' : 'flex-start'} gap="xs" mt={4}>
            {close && (
              <Button variant="default" onClick={close}>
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
            >
              {label}
            </Button>
          </Group>
        )}
      </Stack>
    </form>
  );
}
