import { useParams } from 'react-router';
import { api } from '../../api/client';
import { isMissing } from '../../api/errors';
import { useOptional } from '../../api/queries';
import { usePrices } from '../../api/resources';
import type { Schema } from '../../api/types';
import { ConfirmButton } from '../../forms/confirm';
import { NotFound } from '../../shell/guards';
import { Loaded, Notice } from '../../ui/feedback';
import { Page } from '../../ui/layout';
import { useAllOrgs } from './orgs';
import { PriceListForm } from './PriceListForm';

const OWN = '/api/platform/orgs/{org}/prices';

function OrgPrices({ org: { id, name } }: { org: Schema['Org'] }) {
  const params = { path: { org: id } };
  const own = useOptional(['own-prices', id], () => api.GET(OWN, { params }));
  const common = usePrices();
  // A first list starts from the platform's, whose `ETag` is not this list's.
  const read = () =>
    api.GET(OWN, { params }).catch(async (error: Error) => {
      if (own.data || !isMissing(error)) throw error;
      return { data: (await api.GET('/api/v1/prices')).data };
    });
  const remove = own.data && (
    <ConfirmButton
      label="Remove this list"
      title={`Remove the price list of ${name}?`}
      consequence="It pays the platform's prices from its next turn."
      run={() => api.DELETE(OWN, { params })}
    />
  );
  return (
    <Page
      title={`Prices of ${name}`}
      description="An organization's own list takes the place of the platform's, whole."
      back={{ to: '/platform', label: 'Organizations' }}
      actions={remove}
    >
      {own.data === null && (
        <Notice>It pays the platform&apos;s prices, shown here. Saving gives it a list of its own.</Notice>
      )}
      <Loaded<Schema['Prices'] | null> query={own.data === null ? common : own}>
        {(prices) =>
          prices && (
            <PriceListForm
              stored={prices}
              savesUnchanged={!own.data}
              read={read}
              write={({ whole: body, headers }) => api.PUT(OWN, { params, body, headers })}
            />
          )
        }
      </Loaded>
    </Page>
  );
}

export function OrgPricesPage() {
  const { org: id } = useParams();
  return (
    <Loaded query={useAllOrgs()}>
      {(orgs) => {
        const org = orgs.find((each) => each.id === id);
        return org ? <OrgPrices key={org.id} org={org} /> : <NotFound />;
      }}
    </Loaded>
  );
}
