import { createContext, use } from 'react';
import type { Schema } from '../api/types';

/** The server's permissions, mirrored only to hide what it would refuse. */
export function permissions(org: Schema['Org'], platformAdmin: boolean) {
  const is = (...roles: Schema['Role'][]) => roles.some((candidate) => candidate === org.role);
  // A role that came from support access gives no more than that does.
  const isOwn = (...roles: Schema['Role'][]) => is(...roles) && !org.role_by_support;
  return {
    readSettings: platformAdmin || is('owner', 'admin', 'member'),
    manage: is('owner', 'admin') || (platformAdmin && Boolean(org.support_access_until)),
    manageTrust: isOwn('owner', 'admin'),
    own: is('owner'),
    deleteOrg: platformAdmin || is('owner'),
    converse: isOwn('owner', 'admin', 'member'),
    addFunds: isOwn('owner', 'admin', 'finance'),
    decide: isOwn('owner', 'admin'),
  };
}

export type Permission = keyof ReturnType<typeof permissions>;

interface CurrentOrg {
  org: Schema['Org'];
  me: Schema['Me'];
  can: Record<Permission, boolean>;
  /** The path parameters of the organization's API routes. */
  path: { org: string };
  /** The console's address of one of the organization's pages. */
  to: (page: string) => string;
}

export const OrgContext = createContext<CurrentOrg | null>(null);

export function useOrg() {
  const current = use(OrgContext);
  if (!current) throw new Error('This page must be inside an organization');
  return current;
}

export const orgAddress = (id: string, page = '') => `/orgs/${id}${page && '/'}${page}`;

export const LAST_ORG_KEY = 'portico:last-org';
