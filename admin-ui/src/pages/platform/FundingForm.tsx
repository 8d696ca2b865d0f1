import { api } from '../../api/client';
import { toast } from '../../api/queries';
import { DollarField, TextField } from '../../forms/fields';
import { Form } from '../../forms/Form';
import { preciseMoney, toMicros } from '../../lib/money';

const KINDS = {
  credits: { label: 'Add credit', hint: undefined },
  corrections: {
    label: 'Post correction',
    hint: 'A negative amount takes funds away. The ledger keeps the earlier entries.',
  },
  refunds: {
    label: 'Record refund',
    hint: 'What you have paid back, up to the balance. This sends no money. Do not record a refund that you made in Stripe, which posts its own.',
  },
};

export function FundingForm({ org, kind }: { org: string; kind: keyof typeof KINDS }) {
  async function post(values: { amount_micros: string; reference: string }) {
    const body = { ...values, amount_micros: toMicros('amount_micros', values.amount_micros) };
    const { response } = await api.POST(`/api/platform/orgs/{org}/${kind}`, { params: { path: { org } }, body });
    toast(
      response.status === 201
        ? `Posted ${preciseMoney(body.amount_micros)}`
        : 'That reference was posted before, so nothing changed.',
    );
  }
  return (
    <Form initial={{ amount_micros: '', reference: '' }} submit={post} label={KINDS[kind].label}>
      {/* A phone's decimal keypad has no minus sign. */}
      <DollarField name="amount_micros" label="Amount" inputMode="text" description={KINDS[kind].hint} data-autofocus />
      <TextField
        name="reference"
        label="Reference"
        description="Such as an invoice number. The customer sees it, and it is posted only once."
      />
    </Form>
  );
}
