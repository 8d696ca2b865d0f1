import { api } from '../../api/client';
import { isMissing, Refusal } from '../../api/errors';
import { useOptional } from '../../api/queries';
import type { Schema } from '../../api/types';
import { checkWholeWebhookUrl } from '../../forms/address';
import { ConfirmButton } from '../../forms/confirm';
import { EditForm, type Write } from '../../forms/EditForm';
import { SecretField, SwitchField, TextField } from '../../forms/fields';
import { useOrg } from '../../shell/org';
import { Loaded } from '../../ui/feedback';
import { Columns, Section } from '../../ui/layout';
import { SigningSecret } from '../../ui/SigningSecret';
import { WEBHOOK_URL_HINT } from '../../ui/StoredUrl';

type Webhook = Schema['ApprovalWebhook'] | null;

const valuesOf = (webhook: Webhook) => ({ url: webhook?.url ?? '', token: '', dropToken: false });

function bodyOf({ url, token, dropToken }: ReturnType<typeof valuesOf>, stored: Webhook) {
  checkWholeWebhookUrl('url', url.trim(), stored?.url);
  return { url: url.trim(), token: dropToken ? null : token || undefined };
}

export function NotificationsTab() {
  const params = { path: useOrg().path };
  const read = () => api.GET('/api/v1/orgs/{org}/approval-webhook', { params });
  const webhook = useOptional(['approval-webhook', params], read);
  const readIfSet = () => read().catch((error: Error) => (isMissing(error) ? { data: null } : Promise.reject(error)));
  function write({ whole: body, headers, stored }: Write<Webhook, ReturnType<typeof bodyOf>>) {
    // A save replaces the whole webhook.
    if (stored?.has_token && body.token === undefined)
      throw new Refusal('Enter the token again, or remove it', 'token');
    return api.PUT('/api/v1/orgs/{org}/approval-webhook', { params, body, headers });
  }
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
            <EditForm
              stored={saved}
              valuesOf={valuesOf}
              bodyOf={bodyOf}
              read={readIfSet}
              write={write}
              success="Webhook saved"
            >
              {({ dropToken }) => (
                <>
                  <Columns>
                    <TextField
                      name="url"
                      label="URL"
                      placeholder="https://example.com/hooks/portico"
                      description={WEBHOOK_URL_HINT}
                    />
                    {!dropToken && (
                      <SecretField
                        name="token"
                        label="Bearer token"
                        description={
                          saved?.has_token
                            ? 'One is stored. A change of URL needs it again.'
                            : 'Optional. It is stored encrypted, and never shown again.'
                        }
                      />
                    )}
                  </Columns>
                  {(saved?.has_token || dropToken) && <SwitchField name="dropToken" label="Remove the stored token" />}
                </>
              )}
            </EditForm>
            {saved && <SigningSecret secret={saved.secret} />}
          </>
        )}
      </Loaded>
    </Section>
  );
}
