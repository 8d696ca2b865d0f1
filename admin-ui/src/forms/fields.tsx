// Inputs that are bound, by their `name`, to the enclosing Form.

import {
  Autocomplete,
  MultiSelect,
  NativeSelect,
  PasswordInput,
  Switch,
  TagsInput,
  Textarea,
  TextInput,
  type AutocompleteProps,
  type MultiSelectProps,
  type NativeSelectProps,
  type PasswordInputProps,
  type SwitchProps,
  type TagsInputProps,
  type TextareaProps,
  type TextInputProps,
} from '@mantine/core';
import { useBinding } from './context';

type Field<Props> = Props & { name: string; label: string };

export const TextField = (props: Field<TextInputProps>) => (
  <TextInput autoComplete="off" {...useBinding(props)} {...props} />
);

/** Text, with suggestions. They stay closed on focus, where they would cover the error that brought the focus. */
export const SuggestField = (props: Field<AutocompleteProps>) => (
  <Autocomplete openOnFocus={false} spellCheck={false} {...useBinding(props)} {...props} />
);

export const LongTextField = (props: Field<TextareaProps>) => (
  <Textarea rows={3} resize="vertical" {...useBinding(props)} {...props} />
);

/** `new-password` stops a browser from filling in the user's own password as, say, a provider's key. */
export function SecretField(props: Field<PasswordInputProps>) {
  const binding = useBinding(props);
  return (
    <PasswordInput
      autoComplete="new-password"
      visibilityToggleButtonProps={{ 'aria-label': 'Show or hide', tabIndex: 0 }}
      aria-invalid={Boolean(binding.error)}
      {...binding}
      {...props}
    />
  );
}

/** Its value is YYYY-MM-DD, or '' while it is empty. */
export const DayField = (props: Field<TextInputProps>) => (
  <TextField type="date" max="9999-12-31" data-if-invalid="Enter a whole date that exists" {...props} />
);

/** Its value is text, for `toMicros`. */
export const DollarField = (props: Field<TextInputProps>) => (
  <TextField leftSection="$" inputMode="decimal" {...props} />
);

export const SelectField = (props: Field<NativeSelectProps>) => <NativeSelect {...useBinding(props)} {...props} />;

export const ManyField = (props: Field<MultiSelectProps>) => (
  <MultiSelect searchable hidePickedOptions nothingFoundMessage="Nothing to add" {...useBinding(props)} {...props} />
);

export const TagsField = (props: Field<TagsInputProps>) => <TagsInput {...useBinding(props)} {...props} />;

export const SwitchField = (props: Field<SwitchProps>) => <Switch {...useBinding(props, 'checkbox')} {...props} />;
