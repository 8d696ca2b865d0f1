import { api } from '../../api/client';
import { useOne } from '../../api/queries';
import type { Schema } from '../../api/types';
import { checkWholeWebhookUrl } from '../../forms/address';
import { EditForm } from '../../forms/EditForm';
import { DollarField, TextField } from '../../forms/fields';
import { toDollars, toOptionalMicros } from '../../lib/money';
import { orNull } from '../../lib/text';
import { useOrg } from '../../shell/org';
import { Loaded, ReadOnlyNotice } from '../../ui/feedback';
import { Columns, Section } from '../../ui/layout';
import { SigningSecret } from '../../ui/SigningSecret';
import { WEBHOOK_URL_HINT } from '../../ui/StoredUrl';

const valuesOf = ({ low_balance_micros, webhook_url }: Schema['BillingSettings']) => ({
  low_balance_micros: toDollars(low_balance_micros),
  webhook_url: webhook_url ?? '',
});

function bodyOf(values: ReturnType<typeof valuesOf>, stored: Schema['BillingSettings']) {
  const url = values.webhook_url.trim();
  checkWholeWebhookUrl('webhook_url', url, stored.webhook_url);
  return {
    low_balance_micros: toOptionalMicros('low_balance_micros', values.low_balance_micros),
    webhook_url: orNull(url),
  };
}

export function AlertsTab() {
  const { path, can } = useOrg();
  const params = { path };
  const read = () => api.GET('/api/v1/orgs/{org}/billing', { params });
  const billing = useOne(['billing', path], read);
  return (
    <Section
      card
      title="Low balance"
      description="Under the threshold, every page shows a warning and your webhook is told once. It also hears of each budget at 80% and 100%."
    >
      {!can.manage && <ReadOnlyNotice />}
      <Loaded query={billing}>
        {(stored) => (
          <>
            <EditForm
              stored={stored}
              valuesOf={valuesOf}
              bodyOf={bodyOf}
              read={read}
              write={({ body, headers }) => api.PATCH('/api/v1/orgs/{org}/billing', { params, body, headers })}
              success="Alert saved"
              readOnly={!can.manage}
            >
              <Columns>
                <DollarField name="low_balance_micros" label="Threshold" description="Leave it empty for no alert." />
                <TextField
                  name="webhook_url"
                  label="Webhook URL"
                  placeholder="https://example.com/hooks/portico"
                  disabled={!can.manageTrust}
                  description={`Optional. ${WEBHOOK_URL_HINT}`}
                />
              </Columns>
            </EditForm>
            {stored.webhook_secret && <SigningSecret secret={stored.webhook_secret} />}
          </>
        )}
      </Loaded>
    </Section>
  );
}
