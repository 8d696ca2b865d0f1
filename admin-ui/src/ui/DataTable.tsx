import { ActionIcon, Button, Center, Menu, VisuallyHidden } from '@mantine/core';
import { Ellipsis } from 'lucide-react';
import type { ReactNode } from 'react';
import type { List } from '../api/queries';
import { columnMoney } from '../lib/money';
import classes from './DataTable.module.css';
import { Empty, Loaded, type EmptyProps } from './feedback';
import ui from './ui.module.css';
import { Money, Noted } from './values';

export interface Column<T> {
  title: string;
  cell: (row: T) => ReactNode;
  numeric?: boolean;
  /** In pixels, to line up tables that stand one above another. */
  width?: number;
}

/** Amounts of money, which all get the same number of decimals. */
export interface MoneyColumn<T> extends Pick<Column<T>, 'title' | 'width'> {
  micros: (row: T) => number | null | undefined;
  /** Whether cents are enough for a dollar or more. Not for prices, limits or balances. */
  rounded?: boolean;
  /** Shown for a row that has no amount. */
  none?: ReactNode | ((row: T) => ReactNode);
  /** A remark under the amount. */
  note?: (row: T) => ReactNode;
}

function withCells<T>({ micros, rounded, none, note, ...column }: MoneyColumn<T>, rows: T[]): Column<T> {
  const format = columnMoney(
    rows.map((row) => micros(row) ?? 0),
    rounded,
  );
  function cell(row: T) {
    const amount = micros(row);
    const instead = typeof none === 'function' ? none(row) : none;
    return <Noted note={note?.(row)}>{amount == null ? instead : <Money micros={amount} format={format} />}</Noted>;
  }
  return { ...column, numeric: true, cell };
}

export interface RowAction {
  label: string;
  run: () => void;
  danger?: boolean;
}

/** `false` stands for an item that this role or row does not have. */
type Some<T> = (T | false)[];

export interface TableProps<T> {
  label: string;
  columns: Some<Column<T> | MoneyColumn<T>>;
  /** Each row's menu, and what to call the row on the menu's button. */
  actions?: false | { name: (row: T) => string; items: (row: T) => Some<RowAction> };
}

function RowMenu({ name, items }: { name: string; items: RowAction[] }) {
  if (items.length === 0) return null;
  return (
    <Menu>
      <Menu.Target>
        <ActionIcon variant="subtle" color="gray" c="dimmed" aria-label={`Actions for ${name}`}>
          <Ellipsis />
        </ActionIcon>
      </Menu.Target>
      <Menu.Dropdown miw={160}>
        {items.map(({ label, run, danger }) => (
          <Menu.Item key={label} c={danger ? 'var(--bad)' : undefined} onClick={run}>
            {label}
          </Menu.Item>
        ))}
      </Menu.Dropdown>
    </Menu>
  );
}

/** Keeps an open menu with its row when a live list shifts. */
const keyOf = (row: object, index: number) => ('id' in row ? String(row.id) : index);

export function Table<T extends object>({ label, rows, actions, ...props }: TableProps<T> & { rows: T[] }) {
  const columns = props.columns
    .filter((column) => column !== false)
    .map((column) => ('micros' in column ? withCells(column, rows) : column));
  const fitsPhone = columns.length <= (!actions && columns.some(({ numeric }) => numeric) ? 3 : 2);
  return (
    <div className={`${ui.card} ${classes.frame}`}>
      <table aria-label={label} className={`${classes.table} ${fitsPhone ? '' : classes.wide}`}>
        <thead>
          <tr>
            {columns.map(({ title, numeric, width }) => (
              <th key={title} scope="col" data-numeric={numeric} style={{ width }}>
                {title}
              </th>
            ))}
            {actions && (
              <th scope="col">
                <VisuallyHidden>Actions</VisuallyHidden>
              </th>
            )}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, index) => (
            <tr key={keyOf(row, index)}>
              {columns.map(({ title, numeric, cell }) => (
                <td key={title} data-label={title} data-numeric={numeric}>
                  {cell(row)}
                </td>
              ))}
              {actions && (
                <td data-actions>
                  <RowMenu name={actions.name(row)} items={actions.items(row).filter((item) => item !== false)} />
                </td>
              )}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export function ShowMore({ more }: Pick<List<unknown>, 'more'>) {
  return (
    more && (
      <Center>
        <Button variant="default" loading={more.loading} onClick={() => void more.load()}>
          Show more
        </Button>
      </Center>
    )
  );
}

/** A table of a query's rows, with its loading, failed and empty states. */
export function DataTable<T extends object>({
  list,
  empty,
  ...table
}: TableProps<T> & { list: List<T>; empty: EmptyProps }) {
  return (
    <>
      <Loaded query={list}>{(rows) => (rows.length ? <Table rows={rows} {...table} /> : <Empty {...empty} />)}</Loaded>
      <ShowMore more={list.more} />
    </>
  );
}
