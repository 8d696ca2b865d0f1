import { api } from '../../api/client';
import { useOne } from '../../api/queries';
import { DollarField, TextField } from '../../forms/fields';
import { Form } from '../../forms/Form';
import { toDollars, toOptionalMicros } from '../../lib/money';
import { orNull } from '../../lib/text';
import { useOrg } from '../../shell/org';
import { Loaded, ReadOnlyNotice } from '../../ui/feedback';
import { Columns, Section } from '../../ui/layout';
import { SigningSecret } from '../../ui/SigningSecret';
import { WEBHOOK_URL_HINT } from '../../ui/StoredUrl';

export function AlertsTab() {
  const { path, can } = useOrg();
  const billing = useOne(['billing', path], () => api.GET('/api/v1/orgs/{org}/billing', { params: { path } }));
  function save(values: { low_balance_micros: string; webhook_url: string }) {
    const body = {
      low_balance_micros: toOptionalMicros('low_balance_micros', values.low_balance_micros),
      webhook_url: can.manageTrust ? orNull(values.webhook_url.trim()) : undefined,
    };
    return api.PATCH('/api/v1/orgs/{org}/billing', { params: { path }, body });
  }
  return (
    <Section
      card
      title="Low balance"
      description="Under the threshold, every page shows a warning and your webhook is told once."
    >
      {!can.manage && <ReadOnlyNotice />}
      <Loaded query={billing}>
        {({ low_balance_micros, webhook_url, webhook_secret }) => (
          <>
            <Form
              initial={{ low_balance_micros: toDollars(low_balance_micros), webhook_url: webhook_url ?? '' }}
              submit={save}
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
            </Form>
            {webhook_secret && <SigningSecret secret={webhook_secret} />}
          </>
        )}
      </Loaded>
    </Section>
  );
}
