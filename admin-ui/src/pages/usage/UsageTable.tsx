import { useState, type ReactNode } from 'react';
import { capitalize, count } from '../../lib/text';
import { CHARGE, countsInWords, modelCostColumn, TOKEN_COLUMNS } from '../../ui/costs';
import { ShowMore, Table, type TableProps } from '../../ui/DataTable';
import { Noted } from '../../ui/values';
import type { Row } from './rows';

const PAGE = 10;

interface Props extends Pick<TableProps<Row>, 'actions'> {
  noun: string;
  name: (row: Row) => ReactNode;
  rows: Row[];
}

const bothCosts = (row: Row) => row.cost_micros + row.provider_cost_micros;

/** The totals of one grouping, dearest first. */
export function UsageTable({ noun, name, rows, actions }: Props) {
  const [shown, setShown] = useState(PAGE);
  const more = { load: () => setShown(shown * 4), loading: false };
  return (
    <>
      <Table<Row>
        label={`Usage by ${noun}`}
        rows={rows.toSorted((a, b) => bothCosts(b) - bothCosts(a)).slice(0, shown)}
        actions={actions}
        columns={[
          { title: capitalize(noun), cell: name },
          {
            title: 'Runs',
            numeric: true,
            width: 110,
            cell: (row) => (
              <Noted note={countsInWords({ 'self-reported': row.self_reported_runs })}>{count(row.runs)}</Noted>
            ),
          },
          ...TOKEN_COLUMNS,
          { title: 'Tool calls', numeric: true, width: 90, cell: (row) => count(row.tool_calls) },
          { title: CHARGE, width: 130, rounded: true, micros: (row) => row.cost_micros },
          { ...modelCostColumn((row: Row) => row), width: 140, rounded: true },
        ]}
      />
      <ShowMore more={rows.length > shown ? more : undefined} />
    </>
  );
}
