import {
  Archive,
  BadgeCheck,
  Building2,
  ChartColumn,
  CreditCard,
  MailPlus,
  ScrollText,
  Tag,
  Terminal,
  Users,
} from 'lucide-react';
import { Outlet } from 'react-router';
import { useMe } from '../api/resources';
import { Loaded } from '../ui/feedback';
import { Frame } from './Frame';
import { NoAccess } from './guards';

const items = [
  { to: '/platform', label: 'Organizations', icon: Building2, end: true },
  { to: '/platform/usage', label: 'Usage', icon: ChartColumn },
  { to: '/platform/prices', label: 'Prices', icon: Tag },
  { to: '/platform/top-ups', label: 'Top-ups', icon: CreditCard },
  { to: '/platform/deleted', label: 'Deleted', icon: Archive },
  { to: '/platform/channel', label: 'A2A channel', icon: BadgeCheck },
  { to: '/platform/users', label: 'Users', icon: Users },
  { to: '/platform/tokens', label: 'Service tokens', icon: Terminal },
  { to: '/platform/invitations', label: 'Invitations', icon: MailPlus },
  { to: '/platform/audit', label: 'Audit log', icon: ScrollText },
];

export function PlatformLayout() {
  const me = useMe();
  return (
    <Frame place="Platform" detail="All organizations" nav={me.data?.platform_admin ? [{ items }] : []}>
      <Loaded query={me}>{({ platform_admin }) => (platform_admin ? <Outlet /> : <NoAccess />)}</Loaded>
    </Frame>
  );
}
