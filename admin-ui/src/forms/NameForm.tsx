// Forms for something that has only a name.

import { EditForm, type Resource } from './EditForm';
import { TextField } from './fields';
import { Form } from './Form';

interface Named {
  name: string;
}

const nameField = <TextField name="name" label="Name" maw={520} data-autofocus />;

const nameOf = ({ name }: Named) => ({ name });

export function NameForm({ create }: { create: (body: Named) => Promise<unknown> }) {
  return (
    <Form initial={{ name: '' }} submit={create} label="Create">
      {nameField}
    </Form>
  );
}

export function RenameForm<S extends Named>(
  props: Resource<S, Named> & { stored: S; success?: string; readOnly?: boolean },
) {
  return (
    <EditForm<S, Named, Named> {...props} valuesOf={nameOf} bodyOf={nameOf}>
      {nameField}
    </EditForm>
  );
}
