import { Button } from '@mantine/core';
import { api } from '../../api/client';
import { useAction, useOne, warn } from '../../api/queries';
import { canLink, startSso } from '../../api/sso';
import type { Schema } from '../../api/types';
import { ConfirmButton } from '../../forms/confirm';
import { EditForm } from '../../forms/EditForm';
import { SecretField, SelectField, SwitchField, TagsField, TextField } from '../../forms/fields';
import { choices, orNull } from '../../lib/text';
import { useOrg } from '../../shell/org';
import { CopyField } from '../../ui/code';
import { Loaded, Notice } from '../../ui/feedback';
import { Columns, Page, Section } from '../../ui/layout';

type Sso = Schema['Sso'];

const SSO = '/api/v1/orgs/{org}/sso';
const ROLES = choices({ member: 'Member', finance: 'Finance', admin: 'Admin' });

const valuesOf = ({ issuer, client_id, default_role, allowed_domains, required }: Sso) => ({
  issuer: issuer ?? '',
  client_id: client_id ?? '',
  client_secret: '',
  default_role,
  allowed_domains,
  required,
});

const bodyOf = (values: ReturnType<typeof valuesOf>) => ({ ...values, client_secret: orNull(values.client_secret) });

function ProviderForm({ sso }: { sso: Sso }) {
  const params = { path: useOrg().path };
  return (
    <EditForm
      stored={sso}
      valuesOf={valuesOf}
      bodyOf={bodyOf}
      read={() => api.GET(SSO, { params })}
      write={async ({ whole, headers }) => {
        const reply = await api.PUT(SSO, { params, body: whole, headers });
        reply.data?.warnings?.forEach((warning) => warn(warning));
        return reply;
      }}
      success="Single sign-on saved"
    >
      <TextField name="issuer" label="Issuer" type="url" placeholder="https://login.example.com" />
      <Columns min={340}>
        <TextField name="client_id" label="Client ID" />
        <SecretField name="client_secret" label="Client secret" placeholder={sso.issuer ? 'Stored' : undefined} />
        <SelectField
          name="default_role"
          label="Default role"
          data={ROLES}
          description="For someone who signs in for the first time."
        />
        <TagsField
          name="allowed_domains"
          label="Allowed domains"
          description="If there are any, only a verified email at one of them can join."
        />
      </Columns>
      <SwitchField
        name="required"
        label="Require single sign-on"
        description="A password then does not open this organization. Sign in through the provider yourself first."
      />
    </EditForm>
  );
}

function SignIn({ sso }: { sso: Sso }) {
  const { org, me, to } = useOrg();
  const start = useAction(() => startSso(org.id, { link: canLink(me), next: to('sso') }));
  const button = (
    <Button variant="default" aria-busy={start.isPending} onClick={() => start.mutate()}>
      {sso.signed_in ? 'Sign in to test' : 'Sign in to test and link my account'}
    </Button>
  );
  return (
    <Section
      card
      title="Signing in"
      description="A login by single sign-on opens only this organization."
      actions={button}
    >
      <Notice tone={sso.signed_in ? 'good' : 'warn'}>
        You have {!sso.signed_in && 'not yet '}signed in through this provider.
      </Notice>
      <CopyField label="Sign-in link" value={sso.login_url} hint="Give it to your people." />
    </Section>
  );
}

function Remove() {
  const params = { path: useOrg().path };
  const consequence = 'Every login that came through it ends, and members who have no password can no longer get in.';
  const button = (
    <ConfirmButton
      label="Remove"
      title="Remove single sign-on?"
      consequence={consequence}
      run={() => api.DELETE(SSO, { params })}
    />
  );
  return <Section card title="Remove single sign-on" description={consequence} actions={button} />;
}

export function SettingsPage() {
  const { path } = useOrg();
  const query = useOne(['sso', path], () => api.GET(SSO, { params: { path } }));
  return (
    <Page title="Single sign-on" description="Let people in through your own OpenID Connect provider.">
      <Loaded query={query}>
        {(sso) => (
          <>
            <Section
              card
              title="Identity provider"
              description={
                sso.issuer &&
                'Another issuer or client ID needs its secret, and ends the logins that came through this one.'
              }
            >
              <CopyField
                label="Redirect URI"
                value={sso.redirect_uri}
                hint="Register a web application with this address at your provider."
              />
              <ProviderForm sso={sso} />
            </Section>
            {sso.issuer && (
              <>
                <SignIn sso={sso} />
                <Remove />
              </>
            )}
          </>
        )}
      </Loaded>
    </Page>
  );
}
