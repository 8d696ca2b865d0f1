import { api } from '../../api/client';
import { usePrices } from '../../api/resources';
import { Loaded } from '../../ui/feedback';
import { Page } from '../../ui/layout';
import { PriceListForm } from './PriceListForm';

export function PricesPage() {
  return (
    <Page
      title="Prices"
      description="They apply to every organization without a list of its own. A turn keeps the prices that it was accepted at."
    >
      <Loaded query={usePrices()}>
        {(prices) => (
          <PriceListForm
            stored={prices}
            read={() => api.GET('/api/platform/prices')}
            write={({ whole: body, headers }) => api.PUT('/api/platform/prices', { body, headers })}
          />
        )}
      </Loaded>
    </Page>
  );
}
