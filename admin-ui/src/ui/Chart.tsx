import '@mantine/charts/styles.css';

import { BarChart, LineChart } from '@mantine/charts';

export interface Series {
  name: string;
  label: string;
  color: string;
}

export interface ChartProps {
  /** Bars are stacked. */
  kind: 'bars' | 'lines';
  /** Each has a `label`, and a value for each series. A line has a gap where it has none. */
  points: Record<string, unknown>[];
  series: Series[];
  format: (value: number) => string;
}

export default function Chart(props: ChartProps & { label: string; height: number }) {
  const { kind, label, height, points, series, format } = props;
  const frame = { title: label, margin: { top: 8, left: 12 } };
  const shared = {
    h: height,
    data: points,
    dataKey: 'label',
    series,
    valueFormatter: (value: number) => format(Math.round(value)),
    tickLine: 'none',
    strokeDasharray: '0',
    gridColor: 'var(--line)',
    textColor: 'var(--mantine-color-dimmed)',
    yAxisProps: { width: 'auto', allowDecimals: false },
  } as const;
  return kind === 'bars' ? (
    <BarChart
      {...shared}
      type="stacked"
      maxBarWidth={44}
      xAxisProps={{ minTickGap: 28 }}
      barChartProps={{ ...frame, barCategoryGap: '18%' }}
    />
  ) : (
    <LineChart
      {...shared}
      curveType="linear"
      connectNulls={false}
      dotProps={{ r: 3 }}
      xAxisProps={{ minTickGap: 28, padding: { left: 8, right: 8 } }}
      lineChartProps={frame}
    />
  );
}
