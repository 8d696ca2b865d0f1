import { useOrgs } from '../../api/resources';
import { startSso } from '../../api/sso';
import { SelectField } from '../../forms/fields';
import { Form } from '../../forms/Form';
import { orgAddress } from '../../shell/org';
import { Section } from '../../ui/layout';

export function LinkAccount() {
  const orgs = useOrgs().data;
  if (!orgs?.[0]) return null;
  return (
    <Section
      card
      title="Single sign-on"
      description="Sign in once at an organization's identity provider, and it opens this account there from then on."
    >
      <Form
        initial={{ org: orgs[0].id }}
        submit={({ org }) => startSso(org, { link: true, next: orgAddress(org) })}
        label="Link my account"
        transient
      >
        <SelectField
          name="org"
          label="Organization"
          maw={360}
          data={orgs.map(({ id, name }) => ({ value: id, label: name }))}
        />
      </Form>
    </Section>
  );
}
