import { Notice } from '../ui/feedback';
import { Time } from '../ui/values';
import { useOrg } from './org';

/** Tells an owner that support access is on, and those who rely on it what they may do. */
export function SupportBanner() {
  const { org, me, can } = useOrg();
  const until = org.support_access_until;
  if (!until) {
    return org.role ? null : (
      <Notice>You can only read here. To change anything, ask an owner to grant support access in Settings.</Notice>
    );
  }
  if (can.own) {
    return (
      <Notice tone="warn">
        The platform admin has support access until <Time at={until} />. You can end it in Settings.
      </Notice>
    );
  }
  if (can.manageTrust || !(me.platform_admin || org.role_by_support)) return null;
  return (
    <Notice tone="warn">
      You have support access until <Time at={until} />. Your changes show in the audit log, and the keys and members
      that you add end with it.
    </Notice>
  );
}
