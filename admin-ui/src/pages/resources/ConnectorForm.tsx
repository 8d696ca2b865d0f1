import { api } from '../../api/client';
import type { Schema } from '../../api/types';
import { checkWholeUrl, hasMoved } from '../../forms/address';
import { EditForm } from '../../forms/EditForm';
import { TextField } from '../../forms/fields';
import { Form } from '../../forms/Form';
import { headersToSend, headerValues, SecretHeaders } from '../../forms/SecretHeaders';
import { useOrg } from '../../shell/org';
import { SEALED_URL_HINT } from '../../ui/StoredUrl';

type Connector = Schema['Connector'];

const valuesOf = (connector?: Connector) => ({
  name: connector?.name ?? '',
  url: connector?.url ?? '',
  ...headerValues(connector?.header_names),
});

function bodyOf(values: ReturnType<typeof valuesOf>, stored?: Connector) {
  const url = values.url.trim();
  if (stored) checkWholeUrl('url', url, { url: stored.url, sealed: stored.url_sealed });
  return { name: values.name, url, headers: headersToSend(values, stored !== undefined && hasMoved(stored.url, url)) };
}

export function ConnectorForm({ connector }: { connector?: Connector }) {
  const { path } = useOrg();
  const fields = (
    <>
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
    </>
  );
  if (!connector) {
    return (
      <Form
        initial={valuesOf()}
        submit={(values) => api.POST('/api/v1/orgs/{org}/connectors', { params: { path }, body: bodyOf(values) })}
        label="Add connector"
        success="Connector saved"
      >
        {fields}
      </Form>
    );
  }
  const params = { path: { ...path, connector: connector.id } };
  return (
    <EditForm
      stored={connector}
      valuesOf={valuesOf}
      bodyOf={bodyOf}
      read={() => api.GET('/api/v1/orgs/{org}/connectors/{connector}', { params })}
      write={({ body, headers }) => api.PATCH('/api/v1/orgs/{org}/connectors/{connector}', { params, body, headers })}
      success="Connector saved"
    >
      {fields}
    </EditForm>
  );
}
