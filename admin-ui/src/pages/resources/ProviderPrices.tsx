import { Text } from '@mantine/core';
import { api } from '../../api/client';
import type { Schema } from '../../api/types';
import { EditForm } from '../../forms/EditForm';
import { TextField } from '../../forms/fields';
import { byName, Rows } from '../../forms/Rows';
import { BLANK_MODEL, modelRows, RateFields, ratesInMicros } from '../../forms/tokenPrices';
import { useOrg } from '../../shell/org';

const valuesOf = ({ prices }: Schema['Provider']) => ({ prices: modelRows(prices) });

const bodyOf = ({ prices }: ReturnType<typeof valuesOf>) => ({ prices: byName('prices', prices, ratesInMicros) });

export function ProviderPrices({ provider }: { provider: Schema['Provider'] }) {
  const { path, can } = useOrg();
  const params = { path: { ...path, provider: provider.id } };
  return (
    <EditForm
      stored={provider}
      valuesOf={valuesOf}
      bodyOf={bodyOf}
      read={() => api.GET('/api/v1/orgs/{org}/providers/{provider}', { params })}
      write={({ body, headers }) => api.PATCH('/api/v1/orgs/{org}/providers/{provider}', { params, body, headers })}
      label="Save prices"
      success="Prices saved"
      readOnly={!can.manage}
    >
      <Text>
        What this provider charges you, for reports and caps. A model that is not here has its published price, or else
        is unpriced. Earlier runs keep their prices.
      </Text>
      <Rows name="prices" noun="model" blank={BLANK_MODEL} fieldWidth={200}>
        {(row) => (
          <>
            <TextField name={`${row}.name`} label="Model name" spellCheck={false} style={{ gridColumn: '1 / -1' }} />
            <RateFields path={row} cacheWrites />
          </>
        )}
      </Rows>
    </EditForm>
  );
}
