import { Table } from '../../ui/DataTable';
import { Verbatim } from '../../ui/values';
import type { Line } from './entries';

export function ChangeTable({ lines, label = 'What changed' }: { lines: Line[]; label?: string }) {
  const compares = lines.some(({ from }) => from !== undefined);
  return (
    <Table
      label={label}
      rows={lines}
      columns={[
        { title: 'Field', width: 140, cell: ({ label }) => label },
        compares && { title: 'Before', width: 190, cell: ({ from = '' }) => <Verbatim>{from}</Verbatim> },
        { title: compares ? 'After' : 'Value', width: 190, cell: ({ to }) => <Verbatim>{to}</Verbatim> },
      ]}
    />
  );
}
