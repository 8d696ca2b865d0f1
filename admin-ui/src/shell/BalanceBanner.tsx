import { useBalance, useSite } from '../api/resources';
import { funds } from '../lib/money';
import { Notice } from '../ui/feedback';
import { Time } from '../ui/values';
import { AddFunds } from './AddFunds';
import { useOrg } from './org';

export function BalanceBanner() {
  const balance = useBalance().data;
  const site = useSite().data;
  const { can } = useOrg();
  const whomToAsk = site?.payments
    ? !can.addFunds && ' An owner, admin or finance member can add funds.'
    : site && !site.add_funds_url && ' Ask the operator of this Portico for more credit.';
  if (balance?.refused_at && !balance.empty) {
    return (
      <Notice tone="bad" action={<AddFunds />}>
        <strong>Calls are being refused for lack of funds.</strong> The latest was on <Time at={balance.refused_at} />.
        The {funds(Math.max(0, balance.balance_micros - balance.held_micros))} that is available may not cover a
        run&apos;s tokens.{whomToAsk}
      </Notice>
    );
  }
  if (!balance?.empty && !balance?.low) return null;
  return (
    <Notice tone={balance.empty ? 'bad' : 'warn'} action={<AddFunds />}>
      <strong>{balance.empty ? 'Your balance is empty.' : 'Your balance is low.'}</strong>{' '}
      {balance.empty
        ? 'Calls and chats are refused until funds are added.'
        : `${funds(balance.balance_micros)} is left.`}
      {whomToAsk}
    </Notice>
  );
}
