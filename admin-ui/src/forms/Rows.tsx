import { ActionIcon, Box, Button, Group, Stack, Text } from '@mantine/core';
import { ArrowDown, ArrowUp, Plus, Trash2, type LucideIcon } from 'lucide-react';
import { useRef, type ReactNode } from 'react';
import { Refusal } from '../api/errors';
import { capitalize } from '../lib/text';
import { Columns } from '../ui/layout';
import { useFormContext } from './context';

interface RowsProps<Row> {
  name: string;
  noun: string;
  blank: Row;
  /** Shown while there are no rows. */
  none?: string;
  /** Whether the rows can be moved up and down. */
  ordered?: boolean;
  /** The most rows that can be added. */
  max?: number;
  /** The narrowest that a field may be, in pixels. */
  fieldWidth?: number;
  children: (path: string, row: Row) => ReactNode;
}

function RowButton({ icon: Icon, label, onClick }: { icon: LucideIcon; label: string; onClick: () => void }) {
  return (
    <ActionIcon variant="subtle" color="gray" c="dimmed" aria-label={label} title={label} onClick={onClick}>
      <Icon />
    </ActionIcon>
  );
}

/** A list in a form, with the same fields in each row. */
export function Rows<Row>(props: RowsProps<Row>) {
  const { name, noun, blank, none, ordered, max = Infinity, fieldWidth = 170, children } = props;
  const { form, readOnly } = useFormContext();
  const addButton = useRef<HTMLButtonElement>(null);
  const rows = form.getInputProps(name).value as Row[];
  const isFull = rows.length >= max;
  const move = (from: number, to: number) => form.reorderListItem(name, { from, to });
  function remove(index: number) {
    form.removeListItem(name, index);
    addButton.current?.focus();
  }

  return (
    <Stack gap="xs" data-field={name} data-noun={noun}>
      {rows.length === 0 && none && <Text c="dimmed">{none}</Text>}
      {rows.map((row, index) => {
        const which = `${noun} ${index + 1}`;
        return (
          <Box
            key={index}
            role="group"
            aria-label={capitalize(which)}
            p="sm"
            pt={6}
            bg="var(--subtle)"
            bd="1px solid var(--line)"
            bdrs={8}
          >
            <Group gap={0} mih={28}>
              <Text c="dimmed" size="xs" fw={600} flex={1}>
                {capitalize(which)}
              </Text>
              {!readOnly && ordered && index > 0 && (
                <RowButton icon={ArrowUp} label={`Move ${which} up`} onClick={() => move(index, index - 1)} />
              )}
              {!readOnly && ordered && index < rows.length - 1 && (
                <RowButton icon={ArrowDown} label={`Move ${which} down`} onClick={() => move(index, index + 1)} />
              )}
              {!readOnly && <RowButton icon={Trash2} label={`Remove ${which}`} onClick={() => remove(index)} />}
            </Group>
            <Columns min={fieldWidth} gap={12}>
              {children(`${name}.${index}`, row)}
            </Columns>
          </Box>
        );
      })}
      {!readOnly && (
        <Button
          ref={addButton}
          variant="default"
          mr="auto"
          leftSection={<Plus />}
          // Not `disabled`, which would drop the keyboard's focus.
          aria-disabled={isFull}
          mod={{ disabled: isFull }}
          onClick={isFull ? undefined : () => form.insertListItem(name, { ...blank })}
        >
          Add {noun}
        </Button>
      )}
    </Stack>
  );
}

/** For the API's maps, in which a repeated name would silently replace the first. */
export function byName<Row extends { name: string }, Value>(
  list: string,
  rows: Row[],
  value: (row: Row, path: string) => Value,
) {
  const entries = new Map<string, Value>();
  for (const [index, row] of rows.entries()) {
    const name = row.name.trim();
    if (!name || entries.has(name))
      throw new Refusal(name ? 'Is a duplicate' : 'Must not be empty', `${list}[${index}].name`);
    entries.set(name, value(row, `${list}[${index}]`));
  }
  return Object.fromEntries(entries);
}
