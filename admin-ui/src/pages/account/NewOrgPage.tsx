import { Anchor } from '@mantine/core';
import { Link, Navigate, useNavigate } from 'react-router';
import { api, dataOf } from '../../api/client';
import { useMe, useOrgs } from '../../api/resources';
import { TextField } from '../../forms/fields';
import { Form } from '../../forms/Form';
import { Entry } from '../../shell/Entry';
import { orgAddress } from '../../shell/org';
import { useLogOut } from '../../shell/useLogOut';

export function NewOrgPage() {
  const [navigate, logOut] = [useNavigate(), useLogOut()];
  async function create(body: { name: string }) {
    await navigate(orgAddress((await dataOf(api.POST('/api/v1/orgs', { body }))).id));
  }
  const footer = useOrgs().data?.length ? (
    <Link to="/">Back to the console</Link>
  ) : (
    <Anchor component="button" onClick={() => void logOut('/login')}>
      Log out
    </Anchor>
  );
  const ssoOrg = useMe().data?.sso_org_id;
  if (ssoOrg) return <Navigate to={orgAddress(ssoOrg)} replace />;
  return (
    <Entry
      title="Name your organization"
      description="It holds your agents, keys and balance. You can invite others later."
      footer={footer}
    >
      <Form initial={{ name: '' }} submit={create} label="Create organization" look="wide">
        <TextField name="name" label="Organization name" autoFocus />
      </Form>
    </Entry>
  );
}
