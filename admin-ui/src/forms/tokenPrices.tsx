// A model's rates: dollars for a million tokens in a form, and micro-dollars in the API.

import type { Schema } from '../api/types';
import { toDollars, toMicros, toOptionalMicros } from '../lib/money';
import { DollarField } from './fields';

export const ratesInDollars = (price?: Schema['ProviderPrice']) => ({
  input_micros_per_mtok: toDollars(price?.input_micros_per_mtok),
  output_micros_per_mtok: toDollars(price?.output_micros_per_mtok),
  cached_input_micros_per_mtok: toDollars(price?.cached_input_micros_per_mtok),
  cache_write_micros_per_mtok: toDollars(price?.cache_write_micros_per_mtok),
});

type Rates = ReturnType<typeof ratesInDollars>;

export const modelRows = (prices: Record<string, Schema['ProviderPrice']> = {}) =>
  Object.entries(prices).map(([name, price]) => ({ name, ...ratesInDollars(price) }));

export const BLANK_MODEL = { name: '', ...ratesInDollars() };

export function ratesInMicros(rates: Rates, path: string) {
  const required = (rate: keyof Rates) => toMicros(`${path}.${rate}`, rates[rate]);
  const optional = (rate: keyof Rates) => toOptionalMicros(`${path}.${rate}`, rates[rate]) ?? undefined;
  return {
    input_micros_per_mtok: required('input_micros_per_mtok'),
    output_micros_per_mtok: required('output_micros_per_mtok'),
    cached_input_micros_per_mtok: optional('cached_input_micros_per_mtok'),
    cache_write_micros_per_mtok: optional('cache_write_micros_per_mtok'),
  };
}

/** Only a provider has a rate for writing to its cache. */
export function RateFields({ path, cacheWrites }: { path: string; cacheWrites?: boolean }) {
  return (
    <>
      <DollarField name={`${path}.input_micros_per_mtok`} label="A million input tokens" />
      <DollarField name={`${path}.output_micros_per_mtok`} label="A million output tokens" />
      <DollarField
        name={`${path}.cached_input_micros_per_mtok`}
        label="A million cached tokens"
        placeholder="As input"
      />
      {cacheWrites && (
        <DollarField
          name={`${path}.cache_write_micros_per_mtok`}
          label="A million written to the cache"
          placeholder="As input"
        />
      )}
    </>
  );
}
