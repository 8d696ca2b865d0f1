import type { Schema } from '../../api/types';
import { ChoiceField } from '../../forms/ChoiceField';
import { capitalize } from '../../lib/text';
import { useOrg } from '../../shell/org';

const ROLES: Record<Schema['Role'], string> = {
  member: 'Reads settings, and chats',
  finance: 'Reads money and usage only',
  admin: 'Changes settings, and decides approvals',
  owner: 'Also manages owners, and can delete the organization',
};

/** A service token can neither chat nor decide. */
const OF_TOKEN = { ...ROLES, member: 'Reads settings', admin: 'Changes settings' };

export function RoleField({ forToken }: { forToken?: boolean }) {
  const { can } = useOrg();
  const roles = Object.entries(forToken ? OF_TOKEN : ROLES).filter(([role]) => can.own || role !== 'owner');
  return (
    <ChoiceField
      name="role"
      label="Role"
      options={roles.map(([value, description]) => ({ value, label: capitalize(value), description }))}
    />
  );
}
