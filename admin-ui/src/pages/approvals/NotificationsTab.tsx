import { api } from '../../api/client';
import { useOptional } from '../../api/queries';
import { ConfirmButton } from '../../forms/confirm';
import { SecretField, TextField } from '../../forms/fields';
import { Form } from '../../forms/Form';
import { orNull } from '../../lib/text';
import { useOrg } from '../../shell/org';
import { Loaded } from '../../ui/feedback';
import { Columns, Section } from '../../ui/layout';
import { SigningSecret } from '../../ui/SigningSecret';
import { WEBHOOK_URL_HINT } from '../../ui/StoredUrl';

export function NotificationsTab() {
  const params = { path: useOrg().path };
  const webhook = useOptional(['approval-webhook', params], () =>
    api.GET('/api/v1/orgs/{org}/approval-webhook', { params }),
  );
  const save = ({ url, token }: { url: string; token: string }) =>
    api.PUT('/api/v1/orgs/{org}/approval-webhook', { params, body: { url, token: orNull(token) } });
  const remove = webhook.data && (
    <ConfirmButton
      label="Remove"
      title="Remove the webhook?"
      consequence="New requests will show only in the console."
      run={() => api.DELETE('/api/v1/orgs/{org}/approval-webhook', { params })}
    />
  );
  return (
    <Section
      card
      title="Webhook"
      description="Told of each new request, without its arguments. Deliveries are signed and retried."
      actions={remove}
    >
      <Loaded query={webhook}>
        {(saved) => (
          <>
            <Form initial={{ url: saved?.url ?? '', token: '' }} submit={save} success="Webhook saved">
              <Columns>
                <TextField
                  name="url"
                  label="URL"
                  placeholder="https://example.com/hooks/portico"
                  description={WEBHOOK_URL_HINT}
                />
                <SecretField
                  name="token"
                  label="Bearer token"
                  description="Optional. It is never shown, so enter it again whenever you save."
                />
              </Columns>
            </Form>
            {saved && <SigningSecret secret={saved.secret} />}
          </>
        )}
      </Loaded>
    </Section>
  );
}
