import { api } from '../../api/client';
import type { Schema } from '../../api/types';
import { checkWholeUrl, hasMoved } from '../../forms/address';
import { EditForm } from '../../forms/EditForm';
import { SwitchField, TextField } from '../../forms/fields';
import { Form } from '../../forms/Form';
import { headersToSend, headerValues, SecretHeaders } from '../../forms/SecretHeaders';
import { useOrg } from '../../shell/org';
import { SEALED_URL_HINT } from '../../ui/StoredUrl';
import { OAuthFields } from '../../upstream/OAuthFields';
import { checkClientSecret, oauthSettings, oauthValues } from '../../upstream/values';

type Connector = Schema['Connector'];

const valuesOf = (connector?: Connector) => ({
  name: connector?.name ?? '',
  url: connector?.url ?? '',
  ...headerValues(connector?.header_names),
  usesOAuth: Boolean(connector?.oauth),
  oauth: oauthValues(connector?.oauth),
});

type Values = ReturnType<typeof valuesOf>;

function bodyOf(values: Values, stored?: Connector) {
  const url = values.url.trim();
  if (stored) checkWholeUrl('url', url, { url: stored.url, sealed: stored.url_sealed });
  const moved = stored !== undefined && hasMoved(stored.url, url);
  if (values.usesOAuth) checkClientSecret('oauth', values.oauth, stored?.oauth, moved);
  const oauth = values.usesOAuth ? oauthSettings(values.oauth) : null;
  return { name: values.name, url, headers: headersToSend(values, moved), oauth };
}

export function ConnectorForm({ connector }: { connector?: Connector }) {
  const { path } = useOrg();
  const fields = ({ usesOAuth, oauth }: Values) => (
    <>
      <TextField name="name" label="Name" description="Guardrails can name its tools as name/tool." data-autofocus />
      <TextField
        name="url"
        label="Server URL"
        placeholder="https://example.com/mcp"
        description={connector?.url_sealed ? SEALED_URL_HINT : 'An MCP server over streamable HTTP.'}
      />
      <SwitchField name="usesOAuth" label="Use OAuth" description="For a server that takes no fixed key." />
      {usesOAuth && <OAuthFields name="oauth" values={oauth} />}
      <SecretHeaders
        stored={connector?.header_names}
        example={usesOAuth ? 'X-Tenant' : 'Authorization'}
        none={
          usesOAuth ? undefined : 'Put credentials in headers. They are stored encrypted, and hidden from the model.'
        }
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
