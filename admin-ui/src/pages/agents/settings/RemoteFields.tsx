import { useCatalog } from '../../../api/resources';
import type { Schema } from '../../../api/types';
import { SecretField, SelectField, SwitchField, TextField } from '../../../forms/fields';
import { CountField } from '../../../forms/NumberField';
import { Rows } from '../../../forms/Rows';
import { choices } from '../../../lib/text';
import { useOrg } from '../../../shell/org';
import { Columns } from '../../../ui/layout';
import { SEALED_URL_HINT } from '../../../ui/StoredUrl';
import { OAuthFields } from '../../../upstream/OAuthFields';
import { APPROVERS } from '../GuardrailsTab';
import { offers, type RuntimeValues } from './runtime';

const DIALECTS: Record<Schema['Dialect'], string> = { a2a: 'A2A', task: 'Simple task' };
const IDENTITIES = { none: 'None', token: 'Bearer token', oauth: 'OAuth', user: 'User ID header' };
const VERSIONS = { '': 'Find it out', '1.0': '1.0', '0.3': '0.3' };
const BLANK_HEADER = { name: '', value: '', secret: false };

interface Props {
  runtime: RuntimeValues;
}

function Address({ runtime: { where, backend, url_sealed } }: Props) {
  const { me } = useOrg();
  const backends = useCatalog().data?.backends;
  const ways = [
    { value: 'url', label: 'URL', offered: true },
    { value: 'backend', label: "The operator's shared backend", offered: Boolean(backends?.length) },
    { value: 'service', label: 'Service name', offered: me.platform_admin },
  ].filter(({ value, offered }) => offered || value === where);
  return (
    <Columns min={where === 'service' ? 200 : 280}>
      {ways.length > 1 && (
        <SelectField
          name="runtime.where"
          label="Reached by"
          data={ways.map(({ value, label }) => ({ value, label }))}
        />
      )}
      {where === 'url' && (
        <TextField
          name="runtime.url"
          label="URL"
          placeholder="https://agent.example.com/a2a"
          description={
            url_sealed ? SEALED_URL_HINT : "If no agent answers there, its card's endpoint on the same host is used."
          }
        />
      )}
      {where === 'backend' && (
        <SelectField name="runtime.backend" label="Backend" data={offers('Choose a backend', backends, backend)} />
      )}
      {where === 'service' && (
        <>
          <TextField name="runtime.service.name" label="Service name" />
          <CountField name="runtime.service.port" label="Port" />
        </>
      )}
      {where !== 'backend' && <SelectField name="runtime.dialect" label="Protocol" data={choices(DIALECTS)} />}
    </Columns>
  );
}

function Particulars({ runtime: { dialect } }: Props) {
  return (
    <Columns min={200}>
      {dialect === 'a2a' && (
        <>
          <TextField
            name="runtime.card_url"
            label="Card address"
            placeholder="/.well-known/agent-card.json"
            description="Only if its card is somewhere unusual."
          />
          <SelectField name="runtime.protocol_version" label="A2A version" data={choices(VERSIONS)} />
        </>
      )}
      <TextField
        name="runtime.session_header"
        label="Session header"
        description="For a host that remembers by a header. It gets the conversation's ID."
      />
    </Columns>
  );
}

function Credentials({ runtime: { identity } }: Props) {
  const tokenHint = identity.has_token
    ? 'Leave it empty to keep the stored token.'
    : 'It is stored encrypted, and never shown again.';
  return (
    <>
      <Columns min={280}>
        <SelectField
          name="runtime.identity.kind"
          label="Identity"
          data={choices(IDENTITIES)}
          description="A caller's own credentials are never passed on."
        />
        {identity.kind === 'token' && (
          <SecretField name="runtime.identity.token" label="Token" description={tokenHint} />
        )}
        {identity.kind === 'user' && (
          <TextField name="runtime.identity.user_id" label="User ID" description="Sent as X-User-Id." />
        )}
        {(identity.kind === 'none' || identity.kind === 'oauth') && <div />}
      </Columns>
      {identity.kind === 'oauth' && <OAuthFields name="runtime.identity.oauth" values={identity.oauth} />}
      <Rows name="runtime.headers" noun="header" blank={BLANK_HEADER}>
        {(row, { secret }) => (
          <>
            <TextField name={`${row}.name`} label="Header" placeholder="X-Api-Key" />
            {secret ? (
              <SecretField
                name={`${row}.value`}
                label="Value"
                description="Leave it empty to keep the value stored under this name."
              />
            ) : (
              <TextField name={`${row}.value`} label="Value" />
            )}
            <SwitchField name={`${row}.secret`} label="Secret" mt={{ sm: 34 }} />
          </>
        )}
      </Rows>
    </>
  );
}

export function RemoteFields({ runtime }: Props) {
  return (
    <>
      <Address runtime={runtime} />
      {runtime.where !== 'backend' && <Particulars runtime={runtime} />}
      {runtime.where !== 'backend' && <Credentials runtime={runtime} />}
      <Columns min={280}>
        <SwitchField
          name="runtime.questions"
          label="Pass its questions to the caller"
          description="Otherwise a question cancels the task."
        />
        <SwitchField
          name="runtime.caller_approvals"
          label="Let the caller approve its tool calls"
          description="Otherwise such a request cancels the task."
        />
        <SelectField
          name="runtime.approver"
          label="Approver"
          data={choices(APPROVERS)}
          description="Who decides when the agent's framework asks to confirm a tool call."
        />
      </Columns>
    </>
  );
}
