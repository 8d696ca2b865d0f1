import { DurationField } from '../../forms/DurationField';
import { DayField } from '../../forms/fields';
import { CopyField } from '../../ui/code';
import { Notice } from '../../ui/feedback';

export const ExpiryField = () => (
  <DayField
    name="expires_at"
    label="Last day"
    description="It expires as that day ends in UTC. Leave it empty for never."
  />
);

export const DEFAULT_OVERLAP = { overlap: '24h' };

export const OverlapField = () => (
  <DurationField name="overlap" label="Keep the old secret for" description="Up to 90 days. 0 ends it at once." />
);

export const expiryTime = (day: string) => (day ? `${day}T23:59:59Z` : null);

export function KeyShownOnce({ secret }: { secret: string }) {
  return (
    <>
      <Notice tone="warn">Copy this key now. It is shown only once.</Notice>
      <CopyField label="API key" value={secret} />
    </>
  );
}
