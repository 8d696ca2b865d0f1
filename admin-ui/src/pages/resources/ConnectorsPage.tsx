import { Button, Group, Text } from '@mantine/core';
import { Plug, Plus, Wrench } from 'lucide-react';
import { api } from '../../api/client';
import { useOne } from '../../api/queries';
import { useConnectors } from '../../api/resources';
import type { Schema } from '../../api/types';
import { useConfirmed } from '../../forms/confirm';
import { useOrg } from '../../shell/org';
import { DataTable, type RowAction } from '../../ui/DataTable';
import { DialogButton, useDialog } from '../../ui/dialog';
import { Page } from '../../ui/layout';
import { StoredUrl } from '../../ui/StoredUrl';
import { Muted, Named } from '../../ui/values';
import { useConsentActions } from '../../upstream/actions';
import { causeOf, needsConsent, OAuthBadge, type OAuthStatus } from '../../upstream/status';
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

function OAuthCell({ status, connect }: { status: OAuthStatus; connect?: RowAction }) {
  return (
    <div>
      <Group gap="xs">
        <OAuthBadge status={status} />
        {connect && needsConsent(status) && (
          <Button size="xs" h={26} onClick={connect.run}>
            {connect.label}
          </Button>
        )}
      </Group>
      {status.cause && (
        <Text c="dimmed" fz={13} mt={4} maw={320}>
          {causeOf(status)}
        </Text>
      )}
    </div>
  );
}

export function ConnectorsPage() {
  const { path, can } = useOrg();
  const [open, confirmed] = [useDialog(), useConfirmed()];
  const [connectors, consentActions] = [useConnectors(), useConsentActions()];
  const consentOf = ({ id, name, oauth_status: status }: Schema['Connector']) =>
    status ? consentActions({ id, name, status, path: { ...path, connector: id } }) : {};
  const add = can.manage && (
    <DialogButton label="Add connector" leftSection={<Plus />}>
      <ConnectorForm />
    </DialogButton>
  );
  return (
    <Page title="Connectors" description="MCP servers whose tools your agents can call." actions={add}>
      <DataTable
        label="Connectors"
        list={connectors}
        empty={{
          icon: Plug,
          title: 'No connectors yet',
          text: "Add an MCP server, then pick it in an agent's settings.",
        }}
        columns={[
          { title: 'Name', cell: ({ name }) => <Named>{name}</Named> },
          { title: 'URL', cell: ({ url, url_sealed }) => <StoredUrl url={url} sealed={url_sealed} /> },
          { title: 'Headers', cell: ({ header_names }) => header_names.join(', ') || <Muted>None</Muted> },
          Boolean(connectors.data?.some(({ oauth }) => oauth)) && {
            title: 'OAuth',
            cell: (connector) =>
              connector.oauth_status ? (
                <OAuthCell status={connector.oauth_status} connect={consentOf(connector).connect} />
              ) : (
                <Muted>None</Muted>
              ),
          },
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
              ...Object.values(consentOf(connector)),
              confirmed({
                label: 'Delete',
                title: `Delete ${connector.name}?`,
                consequence:
                  'Its stored headers and tokens are deleted too. A connector that an agent uses cannot be deleted.',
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
