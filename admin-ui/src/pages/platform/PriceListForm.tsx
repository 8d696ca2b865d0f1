import { Text } from '@mantine/core';
import { api } from '../../api/client';
import { useAll } from '../../api/queries';
import type { Schema } from '../../api/types';
import { EditForm, type Resource } from '../../forms/EditForm';
import { DollarField, SuggestField } from '../../forms/fields';
import { byName, Rows } from '../../forms/Rows';
import { BLANK_MODEL, modelRows, RateFields, ratesInDollars, ratesInMicros } from '../../forms/tokenPrices';
import { toDollars, toMicros } from '../../lib/money';
import { Notice } from '../../ui/feedback';
import { Columns, Section } from '../../ui/layout';

const valuesOf = ({ run_micros, tool_call_micros, default_model, models }: Schema['Prices']) => ({
  run_micros: toDollars(run_micros),
  tool_call_micros: toDollars(tool_call_micros),
  default_model: ratesInDollars(default_model),
  models: modelRows(models),
});

const bodyOf = (values: ReturnType<typeof valuesOf>) => ({
  run_micros: toMicros('run_micros', values.run_micros),
  tool_call_micros: toMicros('tool_call_micros', values.tool_call_micros),
  default_model: ratesInMicros(values.default_model, 'default_model'),
  models: byName('models', values.models, ratesInMicros),
});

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
      <Rows name="models" noun="model" blank={BLANK_MODEL}>
        {(row, { name }) => (
          <>
            <SuggestField
              name={`${row}.name`}
              label="Model name"
              data={unpriced}
              description={name.trim() && inUse?.includes(name.trim()) === false && UNMATCHED}
            />
            <RateFields path={row} />
          </>
        )}
      </Rows>
      {error && <Notice tone="warn">These names cannot be checked against those in use. {error.message}</Notice>}
      {unpriced.length > 0 && <Notice>In use with no price of their own: {unpriced.join(', ')}.</Notice>}
    </Section>
  );
}

type Prices = Schema['Prices'];

interface Props extends Resource<Prices, Prices> {
  stored: Prices;
  savesUnchanged?: boolean;
}

/** The platform's price list, or an organization's own. */
export function PriceListForm(props: Props) {
  return (
    <EditForm<Prices, ReturnType<typeof valuesOf>, Prices>
      {...props}
      valuesOf={valuesOf}
      bodyOf={bodyOf}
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
            <Columns>
              <RateFields path="default_model" />
            </Columns>
          </Section>
          <ModelPrices priced={models.map(({ name }) => name.trim())} />
        </>
      )}
    </EditForm>
  );
}
