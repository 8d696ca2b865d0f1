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

export const expiryTime = (day: string) => (day ? `${day}T23:59:59Z` : null);

export function KeyShownOnce({ secret }: { secret: string }) {
  return (
    <>
      <Notice tone="warn">Copy this key now. It is shown only once.</Notice>
      <CopyField label="API key" value={secret} />
    </>
  );
}
