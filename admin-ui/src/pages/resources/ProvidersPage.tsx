import { Anchor } from '@mantine/core';
import { Cpu, Plus } from 'lucide-react';
import { api } from '../../api/client';
import { useProviders } from '../../api/resources';
import type { Schema } from '../../api/types';
import { useConfirmed } from '../../forms/confirm';
import { plural } from '../../lib/text';
import { useOrg } from '../../shell/org';
import { Badge } from '../../ui/badges';
import { DataTable } from '../../ui/DataTable';
import { DialogButton, useDialog } from '../../ui/dialog';
import { Page } from '../../ui/layout';
import { StoredUrl } from '../../ui/StoredUrl';
import { Muted, Named } from '../../ui/values';
import { PROVIDER_KINDS, ProviderForm } from './ProviderForm';
import { ProviderModels } from './ProviderModels';
import { ProviderPrices } from './ProviderPrices';

export function ProvidersPage() {
  const { path, can } = useOrg();
  const [open, confirmed] = [useDialog(), useConfirmed()];
  const openPrices = (provider: Schema['Provider']) =>
    open(`Prices of ${provider.name}`, <ProviderPrices provider={provider} />);
  const add = can.manage && (
    <DialogButton label="Add provider" leftSection={<Plus />}>
      <ProviderForm />
    </DialogButton>
  );
  return (
    <Page title="Providers" description="Where your agents send model requests, with your own keys." actions={add}>
      <DataTable
        label="Providers"
        list={useProviders()}
        empty={{
          icon: Cpu,
          title: 'No providers yet',
          text: 'Add OpenAI, Anthropic, or any server with an OpenAI-compatible API. Then create an agent on it.',
        }}
        columns={[
          { title: 'Name', cell: ({ name }) => <Named>{name}</Named> },
          { title: 'Kind', cell: ({ kind }) => PROVIDER_KINDS[kind] },
          { title: 'Base URL', cell: ({ base_url, url_sealed }) => <StoredUrl url={base_url} sealed={url_sealed} /> },
          {
            title: 'API key',
            cell: ({ has_api_key }) => (has_api_key ? <Badge tone="good">Stored</Badge> : <Badge>None</Badge>),
          },
          {
            title: 'Own prices',
            cell: (provider) => {
              const priced = Object.keys(provider.prices).length;
              if (priced === 0) return <Muted>None</Muted>;
              return (
                <Anchor component="button" inherit onClick={() => openPrices(provider)}>
                  {plural(priced, 'model')}
                </Anchor>
              );
            },
          },
          can.manage && {
            title: 'Models',
            cell: (provider) => (
              <DialogButton
                label="List and test"
                title={`Models of ${provider.name}`}
                variant="default"
                size="xs"
                h={26}
              >
                <ProviderModels provider={provider} />
              </DialogButton>
            ),
          },
        ]}
        actions={
          can.manage && {
            name: ({ name }) => name,
            items: (provider) => [
              { label: 'Edit', run: () => open('Edit provider', <ProviderForm provider={provider} />) },
              { label: 'Set prices', run: () => openPrices(provider) },
              confirmed({
                label: 'Delete',
                title: `Delete ${provider.name}?`,
                consequence:
                  'Its stored key and headers are deleted too. A provider that an agent uses cannot be deleted.',
                run: () =>
                  api.DELETE('/api/v1/orgs/{org}/providers/{provider}', {
                    params: { path: { ...path, provider: provider.id } },
                  }),
              }),
            ],
          }
        }
      />
    </Page>
  );
}
