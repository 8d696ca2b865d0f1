import { Input } from '@mantine/core';
import { TextField } from './fields';
import { byName, Rows } from './Rows';

const MAX_LABELS = 16;

export const labelRows = (labels: Record<string, string> = {}) =>
  Object.entries(labels).map(([name, value]) => ({ name, value }));

export const labelsToSend = (rows: ReturnType<typeof labelRows>) => byName('labels', rows, ({ value }) => value.trim());

/** The `labels` of a key or an agent. */
export function LabelFields() {
  return (
    <div>
      <Input.Label labelElement="div">Labels</Input.Label>
      <Input.Description mb={6}>
        Usage can be grouped and filtered by these. A run keeps the labels of its time.
      </Input.Description>
      <Rows name="labels" noun="label" blank={{ name: '', value: '' }} max={MAX_LABELS}>
        {(row) => (
          <>
            <TextField name={`${row}.name`} label="Label name" placeholder="team" />
            <TextField name={`${row}.value`} label="Label value" placeholder="research" />
          </>
        )}
      </Rows>
    </div>
  );
}
