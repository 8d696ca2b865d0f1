import type { UseFormReturnType } from '@mantine/form';
import { createContext, use } from 'react';

export type Values = Record<string, unknown>;

export const FormContext = createContext<{ form: UseFormReturnType<Values>; readOnly: boolean } | null>(null);

export function useFormContext() {
  const context = use(FormContext);
  if (!context) throw new Error('A field must be inside a Form');
  return context;
}

/** The props that tie an input to the enclosing form. The data attributes let a conflict be told in its labels. */
export function useBinding({ name, label }: { name: string; label: string }, type: 'input' | 'checkbox' = 'input') {
  const { form, readOnly } = useFormContext();
  return { ...form.getInputProps(name, { type }), disabled: readOnly, 'data-field': name, 'data-label': label };
}
