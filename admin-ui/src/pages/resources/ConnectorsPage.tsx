import { Button } from '@mantine/core';
import { Plug, Plus, Wrench } from 'lucide-react';
import { api } from '../../api/client';
import { useOne } from '../../api/queries';
import { useConnectors } from '../../api/resources';
import { useConfirmed } from '../../forms/confirm';
import { useOrg } from '../../shell/org';
import { DataTable } from '../../ui/DataTable';
import { DialogButton, useDialog } from '../../ui/dialog';
import { Page } from '../../ui/layout';
import { StoredUrl } from '../../ui/StoredUrl';
import { Muted, Named } from '../../ui/values';
import { ConnectorForm } from './ConnectorForm';

function Tools({ connector }: { connector: string }) {
  const path = { ...useOrg().path, connector };
  const tools = useOne(['tools', path], () =>
    api.GET('/api/v1/orgs/{org}/connectors/{connector}/tools', { params: { path } }),
  );
  return (
    <DataTable
      label="Tools"
      list={{ ...tools, data: tools.data?.items }}
      empty={{ icon: Wrench, title: 'This server lists no tools' }}
      columns={[{ title: 'Tool', cell: ({ name, description }) => <Named detail={description}>{name}</Named> }]}
    />
  );
}

export function ConnectorsPage() {
  const { path, can } = useOrg();
  const [open, confirmed] = [useDialog(), useConfirmed()];
  const add = can.manage && (
    <DialogButton label="Add connector" leftSection={<Plus />}>
      <ConnectorForm />
    </DialogButton>
  );
  return (
    <Page title="Connectors" description="MCP servers whose tools your agents can call." actions={add}>
      <DataTable
        label="Connectors"
        list={useConnectors()}
        empty={{
          icon: Plug,
          title: 'No connectors yet',
          text: "Add an MCP server, then pick it in an agent's settings.",
        }}
        columns={[
          { title: 'Name', cell: ({ name }) => <Named>{name}</Named> },
          { title: 'URL', cell: ({ url, url_sealed }) => <StoredUrl url={url} sealed={url_sealed} /> },
          { title: 'Headers', cell: ({ header_names }) => header_names.join(', ') || <Muted>None</Muted> },
          {
            title: 'Tools',
            cell: ({ id, name }) => (
              <Button
                variant="default"
                size="xs"
                h={26}
                onClick={() => open(`Tools of ${name}`, <Tools connector={id} />)}
              >
                List tools
              </Button>
            ),
          },
        ]}
        actions={
          can.manage && {
            name: ({ name }) => name,
            items: (connector) => [
              { label: 'Edit', run: () => open('Edit connector', <ConnectorForm connector={connector} />) },
              confirmed({
                label: 'Delete',
                title: `Delete ${connector.name}?`,
                consequence: 'Its stored headers are deleted too. A connector that an agent uses cannot be deleted.',
                run: () =>
                  api.DELETE('/api/v1/orgs/{org}/connectors/{connector}', {
                    params: { path: { ...path, connector: connector.id } },
                  }),
              }),
            ],
          }
        }
      />
    </Page>
  );
}
