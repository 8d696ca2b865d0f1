import { Box } from '@mantine/core';
import type { ReactNode } from 'react';
import { Link } from 'react-router';
import type { Schema } from '../../api/types';
import { count, plural } from '../../lib/text';
import { useToolLabel } from '../../messages/useToolLabel';
import { useOrg } from '../../shell/org';
import { CHARGE, modelCostColumn, partsOfInput, partsOfOutput, type ModelCosts } from '../../ui/costs';
import { Table } from '../../ui/DataTable';
import { Notice } from '../../ui/feedback';
import { Section } from '../../ui/layout';
import { Muted } from '../../ui/values';

/** Past this, a phone would have no room for the names. */
const MAX_INDENT = 5;

interface Line {
  depth: number;
  name: ReactNode;
  detail?: string;
  charge?: number;
  model?: ModelCosts;
}

function tokensInWords(used: Schema['ModelUse']) {
  const side = (tokens: number | undefined, name: string, parts: string) =>
    `${count(tokens ?? 0)} ${name}${parts && ` (${parts})`}`;
  return `${side(used.input_tokens, 'in', partsOfInput(used))}, ${side(used.output_tokens, 'out', partsOfOutput(used))}`;
}

const ToolName = ({ name }: { name: string }) => `Tool ${useToolLabel()(name)}`;

/** What a task spent itself. */
function ownLines({ own, models, tools, lost_micros }: Schema['CostNode']) {
  const lines: (Omit<Line, 'depth'> | false)[] = [
    own.runs > 0 && { name: 'Run fee', detail: plural(own.runs, 'run'), charge: own.run_fee_micros },
    own.token_micros > 0 && { name: 'Token fee', detail: tokensInWords(own), charge: own.token_micros },
    ...models.map((used) => ({
      name: `Model ${used.model}`,
      detail: `${plural(used.requests ?? 0, 'request')}: ${tokensInWords(used)}`,
      model: {
        provider_cost_micros: used.provider_cost_micros ?? 0,
        unpriced_runs: Number(used.provider_cost_micros == null),
      },
    })),
    own.self_reported_runs > 0 && {
      name: "The remote agent's model",
      detail: `Self-reported: ${tokensInWords(own)}`,
      model: { provider_cost_micros: 0, unpriced_runs: own.self_reported_runs },
    },
    lost_micros > 0 && {
      name: 'Requests lost in a crash',
      detail: 'All that was held for them',
      model: { provider_cost_micros: lost_micros, unpriced_runs: 0 },
    },
    ...tools.map(({ name, calls, cost_micros }) => ({
      name: name ? <ToolName name={name} /> : 'Other tools',
      detail: plural(calls, 'call'),
      charge: cost_micros,
    })),
  ];
  return lines.filter((line) => line !== false);
}

function TaskName({ node, linked }: { node: Schema['CostNode']; linked: boolean }) {
  const address = useOrg().to(`activity/tasks/${node.task_id}`);
  return <strong>{linked ? <Link to={address}>{node.agent_name}</Link> : node.agent_name}</strong>;
}

function linesOf(node: Schema['CostNode'], depth = 0): Line[] {
  const { total, children, omitted_tasks } = node;
  const omitted = `Its total includes ${plural(omitted_tasks, 'more task')}`;
  return [
    {
      depth,
      name: <TaskName node={node} linked={depth > 0} />,
      detail: omitted_tasks > 0 ? omitted : depth > 0 ? "Sub-agent's total" : 'Total',
      charge: total.cost_micros,
      model: total,
    },
    ...ownLines(node).map((line) => ({ ...line, depth: depth + 1 })),
    ...children.flatMap((child) => linesOf(child, depth + 1)),
  ];
}

export function CostTree({ tree }: { tree: Schema['CostTree'] }) {
  return (
    <Section
      title="Cost"
      description="Of the turns that have ended. Each agent's row is the sum of those indented under it."
    >
      {!tree.complete && <Notice tone="warn">This tree is too large to count whole, so the totals are too low.</Notice>}
      <Table<Line>
        label="Cost"
        rows={linesOf(tree)}
        columns={[
          { title: 'Item', cell: ({ depth, name }) => <Box pl={20 * Math.min(depth, MAX_INDENT)}>{name}</Box> },
          { title: 'Detail', cell: ({ detail }) => <Muted>{detail}</Muted> },
          { title: CHARGE, micros: ({ charge }) => charge },
          modelCostColumn(({ model }: Line) => model),
        ]}
      />
    </Section>
  );
}
