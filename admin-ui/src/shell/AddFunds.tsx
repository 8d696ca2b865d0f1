import { Button, Text } from '@mantine/core';
import { ExternalLink } from 'lucide-react';
import { useEffect } from 'react';
import { api, dataOf } from '../api/client';
import { Refusal } from '../api/errors';
import { useSite } from '../api/resources';
import { DollarField } from '../forms/fields';
import { Form } from '../forms/Form';
import { CENT, toMicros } from '../lib/money';
import { DialogButton } from '../ui/dialog';
import { useOrg } from './org';

/** Stripe names the top-up only when it sends back someone who has paid, so the tab keeps it for a cancel. */
export const startedTopUpKey = (org: string) => `portico:top-up:${org}`;

function CheckoutForm() {
  const { path } = useOrg();
  async function start(values: { amount_micros: string }) {
    const amount_micros = toMicros('amount_micros', values.amount_micros);
    if (amount_micros % CENT !== 0) throw new Refusal('Enter whole cents', 'amount_micros');
    const { id, url } = await dataOf(
      api.POST('/api/v1/orgs/{org}/top-ups', { params: { path }, body: { amount_micros } }),
    );
    sessionStorage.setItem(startedTopUpKey(path.org), id);
    return url;
  }
  return (
    <Form
      initial={{ amount_micros: '' }}
      submit={start}
      label="Continue to payment"
      result={(url) => <Leaving url={url} />}
    >
      <DollarField name="amount_micros" label="Amount" description="In US dollars, from $0.50." data-autofocus />
      <Text c="dimmed">You pay on Stripe&apos;s page, and then come back here. Portico never sees your card.</Text>
    </Form>
  );
}

/** Leaves once the form is done, or the browser would ask about its unsaved amount. */
function Leaving({ url }: { url: string }) {
  useEffect(() => {
    const next = setTimeout(() => location.assign(url));
    return () => clearTimeout(next);
  }, [url]);
  return (
    <Text>
      Taking you to <a href={url}>Stripe&apos;s page</a>…
    </Text>
  );
}

/** Checkout for those who may pay, or else the operator's link, if they have set one. */
export function AddFunds() {
  const { can } = useOrg();
  const { payments, add_funds_url: url } = useSite().data ?? {};
  if (payments && can.addFunds) {
    return (
      <DialogButton label="Add funds">
        <CheckoutForm />
      </DialogButton>
    );
  }
  return (
    url && (
      <Button component="a" href={url} target="_blank" rel="noreferrer" rightSection={<ExternalLink />}>
        Add funds
      </Button>
    )
  );
}
