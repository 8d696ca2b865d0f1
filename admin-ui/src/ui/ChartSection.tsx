import { Center, ColorSwatch, Group, Skeleton } from '@mantine/core';
import { lazy, Suspense } from 'react';
import type { ChartProps, Series } from './Chart';
import { Section } from './layout';
import { Muted } from './values';

// The chart library is a third of the console, so it is fetched only when a chart is drawn.
const Chart = lazy(() => import('./Chart'));

const HEIGHT = 220;

interface Props extends ChartProps {
  title: string;
  description: string;
  /** A series' figure for the whole period, which the legend shows. */
  overall: (name: string) => number | null | undefined;
  empty: boolean;
}

export function ChartSection({ title, description, overall, empty, ...chart }: Props) {
  function legendOf({ name, label, color }: Series) {
    const figure = overall(name);
    return (
      <Group key={name} gap={6} ml="xs">
        <ColorSwatch color={color} size={10} radius={3} withShadow={false} />
        <Muted>{label}</Muted>
        {figure != null && <strong>{chart.format(figure)}</strong>}
      </Group>
    );
  }
  return (
    <Section card title={title} description={description} actions={chart.series.map(legendOf)}>
      {empty ? (
        <Center h={HEIGHT / 2} c="dimmed">
          Nothing ran in this period.
        </Center>
      ) : (
        <Suspense fallback={<Skeleton h={HEIGHT} aria-busy />}>
          <Chart height={HEIGHT} label={`${title}. ${description}`} {...chart} />
        </Suspense>
      )}
    </Section>
  );
}
