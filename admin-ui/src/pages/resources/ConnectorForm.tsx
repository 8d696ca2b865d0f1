import { api } from '../../api/client';
import type { Schema } from '../../api/types';
import { TextField } from '../../forms/fields';
import { Form } from '../../forms/Form';
import { headersToSend, headerValues, SecretHeaders } from '../../forms/SecretHeaders';
import { useOrg } from '../../shell/org';
import { SEALED_URL_HINT } from '../../ui/StoredUrl';

export function ConnectorForm({ connector }: { connector?: Schema['Connector'] }) {
  const { path } = useOrg();
  const initial = { name: connector?.name ?? '', url: connector?.url ?? '', ...headerValues(connector?.header_names) };

  function save({ name, url, ...headers }: typeof initial) {
    const body = { name, url, headers: headersToSend(headers) };
    return connector
      ? api.PATCH('/api/v1/orgs/{org}/connectors/{connector}', {
          params: { path: { ...path, connector: connector.id } },
          body,
        })
      : api.POST('/api/v1/orgs/{org}/connectors', { params: { path }, body });
  }

  return (
    <Form initial={initial} submit={save} label={connector ? 'Save' : 'Add connector'} success="Connector saved">
      <TextField name="name" label="Name" description="Guardrails can name its tools as name/tool." data-autofocus />
      <TextField
        name="url"
        label="Server URL"
        placeholder="https://example.com/mcp"
        description={connector?.url_sealed ? SEALED_URL_HINT : 'An MCP server over streamable HTTP.'}
      />
      <SecretHeaders
        stored={connector?.header_names}
        example="Authorization"
        none="Put credentials in headers. They are stored encrypted, and hidden from the model."
      />
    </Form>
  );
}
