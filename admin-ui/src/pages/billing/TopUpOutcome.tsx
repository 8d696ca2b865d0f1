import { useQuery, type QueryFilters } from '@tanstack/react-query';
import { useEffect, useState } from 'react';
import { api, dataOf } from '../../api/client';
import { queryClient } from '../../api/queries';
import type { Schema } from '../../api/types';
import { preciseMoney } from '../../lib/money';
import { useFilters } from '../../lib/useFilters';
import { startedTopUpKey } from '../../shell/AddFunds';
import { useOrg } from '../../shell/org';
import type { Tone } from '../../ui/badges';
import { Loaded, Notice } from '../../ui/feedback';

/** Each check asks Stripe. */
const CHECK_MS = 10_000;

const OUTCOMES: Record<Schema['TopUpStatus'], [Tone, (amount: string) => string]> = {
  paid: ['good', (amount) => `Your payment of ${amount} has been added to the balance.`],
  processing: [
    'accent',
    (amount) => `Your payment of ${amount} is processing. It is added to the balance once it arrives.`,
  ],
  open: ['neutral', (amount) => `The payment of ${amount} was cancelled or not finished. Nothing has been paid.`],
  expired: ['warn', (amount) => `The page for paying ${amount} has expired. Nothing was paid.`],
  failed: ['bad', (amount) => `Your payment of ${amount} failed. Nothing was added.`],
  not_credited: [
    'bad',
    () => 'Your payment was not in US dollars, so it was not added. Ask the operator of this Portico.',
  ],
};

function Outcome({ id }: { id: string }) {
  const params = { path: { ...useOrg().path, top_up: id } };
  async function check() {
    const topUp = await dataOf(api.POST('/api/v1/orgs/{org}/top-ups/{top_up}/check', { params }));
    // The check may have posted the credit. A first read that is still out could be from before that.
    const others: QueryFilters = { predicate: ({ queryKey }) => queryKey[0] !== 'top-up' };
    await queryClient.cancelQueries(others);
    await queryClient.invalidateQueries(others);
    return topUp;
  }
  const checked = useQuery({
    queryKey: ['top-up', params],
    queryFn: check,
    refetchInterval: ({ state }) => state.data?.status === 'processing' && CHECK_MS,
  });
  return (
    <Loaded query={checked}>
      {({ status, amount_micros, paid_micros }) => {
        const [tone, words] = OUTCOMES[status];
        return <Notice tone={tone}>{words(preciseMoney(paid_micros || amount_micros))}</Notice>;
      }}
    </Loaded>
  );
}

/** What became of the top-up that the payer has just come back from. */
export function TopUpOutcome() {
  const { org, can } = useOrg();
  const [{ top_up }] = useFilters<'top_up'>();
  const key = startedTopUpKey(org.id);
  const [started] = useState(() => sessionStorage.getItem(key));
  useEffect(() => sessionStorage.removeItem(key), [key]);
  const id = top_up ?? started;
  return id && can.addFunds && <Outcome id={id} />;
}
