import { Box } from '@mantine/core';
import {
  Activity,
  AppWindow,
  BadgeCheck,
  BookOpen,
  Bot,
  ChartColumn,
  Cpu,
  FileCode,
  Fingerprint,
  House,
  KeyRound,
  Plug,
  ScrollText,
  Settings,
  ShieldCheck,
  Terminal,
  Users,
  Wallet,
} from 'lucide-react';
import { useEffect } from 'react';
import { Outlet, useParams } from 'react-router';
import { api } from '../api/client';
import { isMissing, needsSso } from '../api/errors';
import { useOne } from '../api/queries';
import { useMe, usePendingApprovals } from '../api/resources';
import { capitalize } from '../lib/text';
import { Loaded } from '../ui/feedback';
import { BalanceBanner } from './BalanceBanner';
import { Frame, type NavItem } from './Frame';
import { NotFound } from './guards';
import { LAST_ORG_KEY, orgAddress, OrgContext, permissions, useOrg, type Permission } from './org';
import { OutOfReach, SsoRequired } from './ssoGuards';
import { SupportBanner } from './SupportBanner';
import { SuspensionBanner } from './SuspensionBanner';

const NAV: { title?: string; items: (NavItem & { needs?: Permission })[] }[] = [
  {
    items: [
      { to: '', label: 'Home', icon: House, end: true },
      { to: 'agents', label: 'Agents', icon: Bot },
      { to: 'activity', label: 'Activity', icon: Activity, needs: 'converse' },
      { to: 'guardrails', label: 'Guardrails', icon: ShieldCheck, needs: 'converse' },
    ],
  },
  {
    title: 'Build',
    items: [
      { to: 'providers', label: 'Providers', icon: Cpu, needs: 'readSettings' },
      { to: 'connectors', label: 'Connectors', icon: Plug, needs: 'readSettings' },
      { to: 'knowledge', label: 'Knowledge', icon: BookOpen, needs: 'readSettings' },
      { to: 'configuration', label: 'Configuration', icon: FileCode, needs: 'readSettings' },
    ],
  },
  {
    title: 'Access',
    items: [
      { to: 'keys', label: 'API keys', icon: KeyRound },
      { to: 'oauth', label: 'OAuth clients', icon: AppWindow, needs: 'readSettings' },
      { to: 'issuers', label: 'Issuers', icon: BadgeCheck, needs: 'readSettings' },
      { to: 'tokens', label: 'Service tokens', icon: Terminal, needs: 'manageTrust' },
    ],
  },
  {
    title: 'Finance',
    items: [
      { to: 'usage', label: 'Usage', icon: ChartColumn },
      { to: 'billing', label: 'Billing', icon: Wallet },
    ],
  },
  {
    title: 'Organization',
    items: [
      { to: 'members', label: 'Members', icon: Users, needs: 'readSettings' },
      { to: 'sso', label: 'Single sign-on', icon: Fingerprint, needs: 'own' },
      { to: 'audit', label: 'Audit log', icon: ScrollText, needs: 'readSettings' },
      { to: 'settings', label: 'Settings', icon: Settings },
    ],
  },
];

function OrgFrame() {
  const { org, can, to } = useOrg();
  const pending = usePendingApprovals({ live: false }).data?.length;
  useEffect(() => localStorage.setItem(LAST_ORG_KEY, org.id), [org.id]);
  const nav = NAV.map(({ title, items }) => ({
    title,
    items: items
      .filter(({ needs }) => !needs || can[needs])
      .map((item) => ({ ...item, to: to(item.to), count: item.to === 'guardrails' ? pending : 0 })),
  }));
  return (
    <Frame place={org.name} detail={org.role ? capitalize(org.role) : 'As platform admin'} nav={nav}>
      <SuspensionBanner />
      <SupportBanner />
      <BalanceBanner />
      <Outlet />
    </Frame>
  );
}

export function OrgLayout() {
  const path = { org: useParams().org ?? '' };
  const me = useMe();
  // Read again and again, so that an open page follows a change of role.
  const org = useOne(['org', path], () => api.GET('/api/v1/orgs/{org}', { params: { path } }), {
    refetchInterval: ({ state }) => !needsSso(state.error) && 10_000,
  });
  if (me.data?.sso_org_id && me.data.sso_org_id !== path.org) return <OutOfReach />;
  if (needsSso(org.error)) return <SsoRequired org={path.org} />;
  if (!org.data || !me.data || isMissing(org.error)) {
    return (
      <Box p="xl">
        {isMissing(org.error) ? <NotFound /> : <Loaded<unknown> query={org.data ? me : org}>{() => null}</Loaded>}
      </Box>
    );
  }
  const can = permissions(org.data, me.data.platform_admin);
  return (
    <OrgContext
      key={path.org}
      value={{ org: org.data, me: me.data, can, path, to: (page) => orgAddress(path.org, page) }}
    >
      <OrgFrame />
    </OrgContext>
  );
}
