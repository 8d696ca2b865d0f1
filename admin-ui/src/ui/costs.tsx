// A run's two costs and its tokens, as every page shows them.

import { count, plural } from '../lib/text';
import { Badge } from './badges';
import type { Column, MoneyColumn } from './DataTable';
import { Money, Noted } from './values';

export const CHARGE = "Portico's charge";
export const MODEL_COST = 'Model cost';

export interface ModelCosts {
  provider_cost_micros: number;
  unpriced_runs: number;
}

/** Null if all that ran on a model was unpriced, since $0 would say that it was free. */
export const knownCost = ({ provider_cost_micros, unpriced_runs }: ModelCosts) =>
  unpriced_runs > 0 && provider_cost_micros === 0 ? null : provider_cost_micros;

const UNPRICED = <Badge tone="warn">Unpriced</Badge>;

const leftOut = (costs: ModelCosts) =>
  costs.unpriced_runs > 0 && knownCost(costs) !== null && `+ ${plural(costs.unpriced_runs, 'unpriced run')}`;

export function ModelCost({ of, format }: { of: ModelCosts; format?: (micros: number) => string }) {
  const micros = knownCost(of);
  return <Noted note={leftOut(of)}>{micros === null ? UNPRICED : <Money micros={micros} format={format} />}</Noted>;
}

/** A row that `costsOf` gives nothing for has an empty cell. */
export function modelCostColumn<T>(costsOf: (row: T) => ModelCosts | undefined): MoneyColumn<T> {
  const read = <R,>(row: T, value: (costs: ModelCosts) => R) => {
    const costs = costsOf(row);
    return costs && value(costs);
  };
  return {
    title: MODEL_COST,
    micros: (row) => read(row, knownCost),
    none: (row) => costsOf(row) && UNPRICED,
    note: (row) => read(row, leftOut),
  };
}

interface Tokens {
  input_tokens?: number;
  cached_input_tokens?: number;
  cache_write_tokens?: number;
  output_tokens?: number;
  reasoning_tokens?: number;
}

/** The counts that are not zero, each with its name. */
export const countsInWords = (counts: Record<string, number | undefined>) =>
  Object.entries(counts)
    .flatMap(([name, value]) => (value ? `${count(value)}\u00a0${name}` : []))
    .join(', ');

export const partsOfInput = (tokens: Tokens) =>
  countsInWords({ cached: tokens.cached_input_tokens, 'to cache': tokens.cache_write_tokens });

export const partsOfOutput = (tokens: Tokens) => countsInWords({ reasoning: tokens.reasoning_tokens });

export const TOKEN_COLUMNS: Column<Required<Tokens>>[] = [
  {
    title: 'Input tokens',
    numeric: true,
    width: 140,
    cell: (row) => <Noted note={partsOfInput(row)}>{count(row.input_tokens)}</Noted>,
  },
  {
    title: 'Output tokens',
    numeric: true,
    width: 140,
    cell: (row) => <Noted note={partsOfOutput(row)}>{count(row.output_tokens)}</Noted>,
  },
];
