import { api } from '../../api/client';
import { Refusal } from '../../api/errors';
import type { Schema } from '../../api/types';
import { SecretField, SwitchField, TextField } from '../../forms/fields';
import { Form } from '../../forms/Form';
import { byName, Rows } from '../../forms/Rows';
import { useOrg } from '../../shell/org';

const BLANK_HEADER = { name: '', value: '' };

/** Stored values are never shown, so saving one that was left empty would erase it unseen. */
function headerValue({ value }: typeof BLANK_HEADER, row: string) {
  if (!value) throw new Refusal('Enter its value, or remove this header', `${row}.value`);
  return value;
}

export function ConnectorForm({ connector }: { connector?: Schema['Connector'] }) {
  const { path } = useOrg();
  const stored = connector?.header_names ?? [];
  const initial = {
    name: connector?.name ?? '',
    url: connector?.url ?? '',
    keepHeaders: stored.length > 0,
    headers: stored.map((name) => ({ ...BLANK_HEADER, name })),
  };

  function save({ name, url, keepHeaders, headers }: typeof initial) {
    const body = { name, url, headers: keepHeaders ? undefined : byName('headers', headers, headerValue) };
    return connector
      ? api.PATCH('/api/v1/orgs/{org}/connectors/{connector}', {
          params: { path: { ...path, connector: connector.id } },
          body,
        })
      : api.POST('/api/v1/orgs/{org}/connectors', { params: { path }, body });
  }

  return (
    <Form initial={initial} submit={save} label={connector ? 'Save' : 'Add connector'} success="Connector saved">
      {({ keepHeaders }) => (
        <>
          <TextField
            name="name"
            label="Name"
            description="Guardrails can name its tools as name/tool."
            data-autofocus
          />
          <TextField
            name="url"
            label="Server URL"
            placeholder="https://example.com/mcp"
            description="An MCP server over streamable HTTP."
          />
          {stored.length > 0 && (
            <SwitchField
              name="keepHeaders"
              label="Keep the stored headers"
              description={`${stored.join(', ')}. Moving to another host drops them.`}
            />
          )}
          {!keepHeaders && (
            <Rows
              name="headers"
              noun="header"
              blank={BLANK_HEADER}
              none="Put credentials in headers. They are stored encrypted, and hidden from the model."
            >
              {(row) => (
                <>
                  <TextField name={`${row}.name`} label="Header" placeholder="Authorization" />
                  <SecretField name={`${row}.value`} label="Value" />
                </>
              )}
            </Rows>
          )}
        </>
      )}
    </Form>
  );
}
