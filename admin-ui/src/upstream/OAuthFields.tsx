import type { Schema } from '../api/types';
import { SecretField, SelectField, SwitchField, TextField } from '../forms/fields';
import { choices } from '../lib/text';
import { Columns } from '../ui/layout';
import type { OAuthValues } from './values';

const GRANTS: Record<Schema['UpstreamGrant'], string> = {
  authorization_code: "An admin's consent",
  client_credentials: 'Client credentials',
};

/** `name` is where the form holds `values`. */
export function OAuthFields({ name, values }: { name: string; values: OAuthValues }) {
  const byConsent = values.grant === 'authorization_code';
  return (
    <>
      <SelectField
        name={`${name}.grant`}
        label="Gets its tokens by"
        data={choices(GRANTS)}
        description={
          byConsent &&
          'Save, then choose Connect. Most servers need nothing below. A change to the URL, or to any of these but the secret, ends the consent.'
        }
      />
      {values.has_client_secret && <SwitchField name={`${name}.keepSecret`} label="Keep the stored client secret" />}
      <Columns min={230}>
        <TextField
          name={`${name}.client_id`}
          label="Client ID"
          placeholder={byConsent ? 'Portico registers itself' : undefined}
        />
        {!values.keepSecret && <SecretField name={`${name}.client_secret`} label="Client secret" />}
      </Columns>
      <TextField name={`${name}.token_url`} label="Token URL" placeholder="Ask the server" />
      <Columns min={230}>
        <TextField name={`${name}.scope`} label="Scope" placeholder="What the server asks for" />
        <TextField name={`${name}.audience`} label="Audience" placeholder="None" />
      </Columns>
    </>
  );
}
