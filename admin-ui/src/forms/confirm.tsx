import { Button, Text } from '@mantine/core';
import type { ReactNode } from 'react';
import type { RowAction } from '../ui/DataTable';
import { useDialog } from '../ui/dialog';
import { Form } from './Form';

interface Confirmation {
  /** The verb, on both the control and the dialog's button. */
  label: string;
  title: string;
  /** One paragraph, or several. */
  consequence: string | string[];
  /** Shown under them. */
  warning?: ReactNode;
  run: () => Promise<unknown>;
}

/** Gives a function that makes an action ask first. */
export function useConfirmed() {
  const open = useDialog();
  return ({ label, title, consequence, warning, run }: Confirmation): RowAction => ({
    label,
    danger: true,
    run: () =>
      open(
        title,
        <Form initial={{}} submit={run} label={label} look="danger">
          {[consequence].flat().map((paragraph) => (
            <Text key={paragraph}>{paragraph}</Text>
          ))}
          {warning}
        </Form>,
      ),
  });
}

export function ConfirmButton(confirmation: Confirmation) {
  const { label, run } = useConfirmed()(confirmation);
  return (
    <Button variant="default" c="var(--bad)" onClick={run}>
      {label}
    </Button>
  );
}
