import { Text } from '@mantine/core';
import { api } from '../../api/client';
import { useAll } from '../../api/queries';
import { usePrices } from '../../api/resources';
import type { Schema } from '../../api/types';
import { EditForm } from '../../forms/EditForm';
import { DollarField, SuggestField } from '../../forms/fields';
import { byName, Rows } from '../../forms/Rows';
import { toDollars, toMicros } from '../../lib/money';
import { Loaded, Notice } from '../../ui/feedback';
import { Columns, Page, Section } from '../../ui/layout';

const inDollars = (price: Schema['ModelPrice']) => ({
  input_micros_per_mtok: toDollars(price.input_micros_per_mtok),
  output_micros_per_mtok: toDollars(price.output_micros_per_mtok),
});

const inMicros = (price: ReturnType<typeof inDollars>, path: string) => ({
  input_micros_per_mtok: toMicros(`${path}.input_micros_per_mtok`, price.input_micros_per_mtok),
  output_micros_per_mtok: toMicros(`${path}.output_micros_per_mtok`, price.output_micros_per_mtok),
});

const valuesOf = ({ run_micros, tool_call_micros, default_model, models = {} }: Schema['Prices']) => ({
  run_micros: toDollars(run_micros),
  tool_call_micros: toDollars(tool_call_micros),
  default_model: inDollars(default_model),
  models: Object.entries(models).map(([name, price]) => ({ name, ...inDollars(price) })),
});

const bodyOf = (values: ReturnType<typeof valuesOf>) => ({
  run_micros: toMicros('run_micros', values.run_micros),
  tool_call_micros: toMicros('tool_call_micros', values.tool_call_micros),
  default_model: inMicros(values.default_model, 'default_model'),
  models: byName('models', values.models, inMicros),
});

const tokenFields = (path: string) => (
  <>
    <DollarField name={`${path}.input_micros_per_mtok`} label="A million input tokens" />
    <DollarField name={`${path}.output_micros_per_mtok`} label="A million output tokens" />
  </>
);

const UNMATCHED = (
  <Text span inherit c="var(--warn)">
    No agent uses a model of exactly this name, so this price applies to nothing.
  </Text>
);

function ModelPrices({ priced }: { priced: string[] }) {
  const { data: inUse, error } = useAll(['platform-models'], () => api.GET('/api/platform/models'));
  const unpriced = inUse?.filter((name) => !priced.includes(name)) ?? [];
  return (
    <Section card title="Models with their own price">
      <Rows name="models" noun="model" blank={{ name: '', input_micros_per_mtok: '', output_micros_per_mtok: '' }}>
        {(row, { name }) => (
          <>
            <SuggestField
              name={`${row}.name`}
              label="Model name"
              data={unpriced}
              description={name.trim() && inUse?.includes(name.trim()) === false && UNMATCHED}
            />
            {tokenFields(row)}
          </>
        )}
      </Rows>
      {error && <Notice tone="warn">These names cannot be checked against those in use. {error.message}</Notice>}
      {unpriced.length > 0 && <Notice>In use with no price of their own: {unpriced.join(', ')}.</Notice>}
    </Section>
  );
}

export function PricesPage() {
  return (
    <Page
      title="Prices"
      description="They apply to every organization. A turn keeps the prices that it was accepted at."
    >
      <Loaded query={usePrices()}>
        {(prices) => (
          <EditForm
            stored={prices}
            valuesOf={valuesOf}
            bodyOf={bodyOf}
            read={() => api.GET('/api/platform/prices')}
            write={({ whole: body, headers }) => api.PUT('/api/platform/prices', { body, headers })}
            label="Save prices"
            success="Prices saved"
          >
            {({ models }) => (
              <>
                <Section card title="Fees">
                  <Columns>
                    <DollarField name="run_micros" label="Each run" />
                    <DollarField name="tool_call_micros" label="Each tool call" />
                  </Columns>
                </Section>
                <Section card title="Tokens" description="For any model without a price of its own.">
                  <Columns>{tokenFields('default_model')}</Columns>
                </Section>
                <ModelPrices priced={models.map(({ name }) => name.trim())} />
              </>
            )}
          </EditForm>
        )}
      </Loaded>
    </Page>
  );
}
