import { Link } from 'react-router';
import { Refusal } from '../../api/errors';
import { lastSsoOrg, rememberedNext, startSso } from '../../api/sso';
import { TextField } from '../../forms/fields';
import { Form } from '../../forms/Form';
import { Entry } from '../../shell/Entry';

function start({ org }: { org: string }) {
  const id = /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/.exec(org.toLowerCase())?.[0];
  if (!id) throw new Refusal('Enter the whole link or ID', 'org');
  return startSso(id, {});
}

/** Portico does not look an organization up by a person's email, which would tell strangers who its customers are. */
export function FindOrgPage() {
  return (
    <Entry
      title="Single sign-on"
      footer={
        <Link to="/login" state={{ next: rememberedNext() }}>
          Log in with a password
        </Link>
      }
    >
      <Form initial={{ org: lastSsoOrg() ?? '' }} submit={start} label="Continue" look="wide" transient>
        <TextField
          name="org"
          label="Sign-in link or organization ID"
          description="An owner of your organization can give you either."
          autoFocus
        />
      </Form>
    </Entry>
  );
}
