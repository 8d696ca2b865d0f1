// Headers whose values the API takes, and never shows again.

import { Refusal } from '../api/errors';
import { NOT_SENT_ON } from './address';
import { useFormContext } from './context';
import { SecretField, SwitchField, TextField } from './fields';
import { byName, Rows } from './Rows';

const BLANK_HEADER = { name: '', value: '' };

/** A form's first values, from the names of the stored headers. */
export const headerValues = (stored: string[] = []) => ({
  keepHeaders: stored.length > 0,
  headers: stored.map((name) => ({ ...BLANK_HEADER, name })),
});

/** Stored values are never shown, so saving one that was left empty would erase it unseen. */
function headerValue({ value }: typeof BLANK_HEADER, row: string) {
  if (!value) throw new Refusal('Enter its value, or remove this header', `${row}.value`);
  return value;
}

/** A request's `headers`, which replace the stored ones unless they are left out. */
export function headersToSend({ keepHeaders, headers }: ReturnType<typeof headerValues>, moved: boolean) {
  if (keepHeaders && moved)
    throw new Refusal(`A stored header ${NOT_SENT_ON}. Switch this off, and enter each value again`, 'keepHeaders');
  return keepHeaders ? undefined : byName('headers', headers, headerValue);
}

interface Props {
  stored?: string[];
  /** A likely name. */
  example: string;
  /** Shown while there are none. */
  none?: string;
}

export function SecretHeaders({ stored = [], example, none }: Props) {
  const { keepHeaders } = useFormContext().form.getValues();
  return (
    <>
      {stored.length > 0 && (
        <SwitchField name="keepHeaders" label="Keep the stored headers" description={stored.join(', ')} />
      )}
      {!keepHeaders && (
        <Rows name="headers" noun="header" blank={BLANK_HEADER} none={none}>
          {(row) => (
            <>
              <TextField name={`${row}.name`} label="Header" placeholder={example} />
              <SecretField name={`${row}.value`} label="Value" />
            </>
          )}
        </Rows>
      )}
    </>
  );
}
