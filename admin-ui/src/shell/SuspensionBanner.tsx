import { Notice } from '../ui/feedback';
import { useOrg } from './org';

export function SuspensionBanner() {
  if (!useOrg().org.suspended) return null;
  return (
    <Notice tone="bad">
      <strong>This organization is suspended.</strong> Calls, chats and changes are refused. You can still read, delete
      and revoke. Only the operator of this Portico can lift it.
    </Notice>
  );
}
