import { Group, Text } from '@mantine/core';
import type { Schema } from '../../api/types';
import { between } from '../../lib/durations';
import { humanize } from '../../lib/text';
import { PartList } from '../../messages/PartList';
import { asParts, stepOf } from '../../messages/parts';
import { Muted, Time } from '../../ui/values';
import { partsWithoutReason } from './reasons';
import classes from './Timeline.module.css';

type Moment = Schema['Moment'];

const stepIn = ({ parts }: Moment) => asParts(parts).map(stepOf).find(Boolean);

function headline(moment: Moment, earlier: Moment[]) {
  if (moment.role === 'user') return 'Message received';
  const step = stepIn(moment);
  if (!step) return humanize(moment.state);
  if (step.response === undefined) return 'Tool call';
  const call = earlier.findLast((other) => stepIn(other)?.id === step.id);
  return call ? `Tool result, ${between(call.at, moment.at)} after its call` : 'Tool result';
}

export function Timeline({ moments }: { moments: Moment[] }) {
  return (
    <ol className={classes.timeline}>
      {moments.map((moment, index) => (
        <li key={index}>
          <Group justify="space-between" gap="0 12px">
            <Text fw={550}>{headline(moment, moments.slice(0, index))}</Text>
            <Muted>
              {index > 0 && `+${between((moments[0] ?? moment).at, moment.at)} · `}
              <Time at={moment.at} seconds />
            </Muted>
          </Group>
          {moment.parts.length > 0 && (
            <PartList of={moment.role === 'user' ? asParts(moment.parts) : partsWithoutReason(moment.parts)} />
          )}
        </li>
      ))}
    </ol>
  );
}
