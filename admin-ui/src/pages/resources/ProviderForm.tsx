import { api, dataOf } from '../../api/client';
import { Refusal } from '../../api/errors';
import type { Schema } from '../../api/types';
import { checkWholeUrl, hasMoved, NOT_SENT_ON } from '../../forms/address';
import { useFormContext } from '../../forms/context';
import { EditForm } from '../../forms/EditForm';
import { SecretField, SelectField, SwitchField, TextField } from '../../forms/fields';
import { Form } from '../../forms/Form';
import { headersToSend, headerValues, SecretHeaders } from '../../forms/SecretHeaders';
import { choices } from '../../lib/text';
import { useOrg } from '../../shell/org';
import { SEALED_URL_HINT } from '../../ui/StoredUrl';
import { DialogButton } from '../../ui/dialog';
import { Notice } from '../../ui/feedback';
import { ProviderModels } from './ProviderModels';
import { OTHER, VENDORS, type Vendor, type VendorName } from './vendors';

type Provider = Schema['Provider'];

export const PROVIDER_KINDS: Record<Schema['ProviderKind'], string> = {
  openai: 'OpenAI or compatible',
  anthropic: 'Anthropic',
};

const APIS: Record<Schema['ProviderApi'], string> = {
  auto: 'Automatic',
  chat: 'Chat completions',
  responses: 'Responses',
};

function VendorField() {
  const { form } = useFormContext();
  function choose(vendor: VendorName) {
    const { kind, url = '' }: Vendor = VENDORS[vendor];
    const before = form.getValues();
    const hasOwnName = before.name !== '' && before.name !== before.vendor;
    form.setValues({ vendor, kind, base_url: url });
    if (!hasOwnName) form.setFieldValue('name', vendor === OTHER ? '' : vendor);
    form.clearErrors();
  }
  return (
    <SelectField
      name="vendor"
      label="Vendor"
      data={Object.keys(VENDORS)}
      description="Choose yours to fill in its settings."
      onChange={(event) => choose(event.currentTarget.value as VendorName)}
      data-autofocus
    />
  );
}

function Saved({ provider }: { provider: Provider }) {
  const edit = (
    <DialogButton label="Edit" title="Edit provider" variant="default">
      <ProviderForm provider={provider} />
    </DialogButton>
  );
  return (
    <>
      <Notice action={edit}>The provider is saved.</Notice>
      <ProviderModels provider={provider} />
    </>
  );
}

const valuesOf = (provider?: Provider) => ({
  vendor: OTHER as VendorName,
  name: provider?.name ?? '',
  kind: provider?.kind ?? 'openai',
  api: provider?.api ?? 'auto',
  base_url: provider?.base_url ?? '',
  api_key: '',
  dropKey: false,
  ...headerValues(provider?.header_names),
});

type Values = ReturnType<typeof valuesOf>;

function bodyOf({ name, kind, api_key, dropKey, ...values }: Values, stored?: Provider) {
  const base_url = values.base_url.trim();
  // The API would take none to mean OpenAI or Anthropic, and send another vendor's key there.
  if (!base_url) throw new Refusal('Enter the URL', 'base_url');
  if (stored) checkWholeUrl('base_url', base_url, { url: stored.base_url, sealed: stored.url_sealed });
  const moved = stored !== undefined && hasMoved(stored.base_url, base_url);
  if (moved && stored.has_api_key && !api_key && !dropKey)
    throw new Refusal(`The stored key ${NOT_SENT_ON}. Enter it again, or remove it`, 'api_key');
  return {
    name,
    base_url,
    api: kind === 'openai' ? values.api : undefined,
    api_key: dropKey ? null : api_key || undefined,
    headers: headersToSend(values, moved),
  };
}

function Fields({ provider, values: { vendor, kind, dropKey } }: { provider?: Provider; values: Values }) {
  const { url, example, hint }: Vendor = VENDORS[vendor];
  const keyHint = provider?.has_api_key
    ? 'Leave it empty to keep the stored key.'
    : 'It is stored encrypted, and never shown again.';
  return (
    <>
      {!provider && <VendorField />}
      <TextField name="name" label="Name" data-autofocus />
      {!provider && vendor === OTHER && <SelectField name="kind" label="Kind" data={choices(PROVIDER_KINDS)} />}
      <TextField
        name="base_url"
        label="Base URL"
        placeholder={example ?? url}
        description={provider?.url_sealed ? SEALED_URL_HINT : hint}
      />
      {!dropKey && <SecretField name="api_key" label="API key" description={keyHint} />}
      {provider?.has_api_key && <SwitchField name="dropKey" label="Remove the stored key" />}
      {kind === 'openai' && (
        <SelectField
          name="api"
          label="API"
          data={choices(APIS)}
          description="Automatic finds the one that each model takes."
        />
      )}
      <SecretHeaders stored={provider?.header_names} example="X-Project" />
    </>
  );
}

export function ProviderForm({ provider }: { provider?: Provider }) {
  const { path } = useOrg();
  const fields = (values: Values) => <Fields provider={provider} values={values} />;
  const result = (saved: Provider) => <Saved provider={saved} />;
  function create(values: Values) {
    const body = { ...bodyOf(values), kind: values.kind };
    return dataOf(api.POST('/api/v1/orgs/{org}/providers', { params: { path }, body }));
  }
  if (!provider) {
    return (
      <Form initial={valuesOf()} submit={create} label="Add provider" result={result}>
        {fields}
      </Form>
    );
  }
  const params = { path: { ...path, provider: provider.id } };
  return (
    <EditForm
      stored={provider}
      valuesOf={valuesOf}
      bodyOf={bodyOf}
      read={() => api.GET('/api/v1/orgs/{org}/providers/{provider}', { params })}
      write={({ body, headers }) => api.PATCH('/api/v1/orgs/{org}/providers/{provider}', { params, body, headers })}
      result={result}
    >
      {fields}
    </EditForm>
  );
}
