import { Refusal } from '../api/errors';
import type { Schema } from '../api/types';
import { DurationField } from '../forms/DurationField';
import { EditForm, type Resource } from '../forms/EditForm';
import { DollarField, ManyField, SelectField, SwitchField, TextField } from '../forms/fields';
import { CountField } from '../forms/NumberField';
import { Rows } from '../forms/Rows';
import { money } from '../lib/money';
import { useCapNotes } from '../shell/caps';
import { Columns, Section } from '../ui/layout';
import { BLANK_ISSUER, BLANK_SERVICE, channelUpdate, channelValues, type ChannelValues } from './values';

interface Option {
  value: string;
  label: string;
}

function Rules({ agents }: { agents?: Option[] }) {
  const platform = agents !== undefined;
  return (
    <Section card title="Rules">
      <SwitchField
        name="enabled"
        label="Accept tokens from these issuers"
        description="Switching it off keeps the settings."
      />
      <Columns min={platform ? 320 : 260}>
        {platform && (
          <SelectField
            name="config.agent"
            label="Agent that answers"
            data={[{ value: '', label: 'Choose an agent' }, ...agents]}
            description="Only agents that are exposed and accept tokens are offered."
          />
        )}
        {platform && (
          <TextField
            name="config.base_url"
            label="Public URL on the card"
            description="Leave it empty for this server's own."
          />
        )}
        <TextField name="config.default_audience" label="Default audience" description="For issuers that name none." />
        <DurationField
          name="config.task_ttl"
          label="Callers can fetch a task for"
          description="After it ends. It stays in Activity."
        />
      </Columns>
      <Columns min={240}>
        <SwitchField
          name="config.require_actor_claim"
          label="Require an actor"
          description="Refuses a user's own token."
        />
        <SwitchField
          name="config.require_linked_user"
          label="Require provisioning"
          description="Refuses users who are not provisioned."
        />
        <SwitchField
          name="config.auto_link_by_email"
          label="Provision members by email"
          description="When the token's email is verified."
        />
      </Columns>
    </Section>
  );
}

function Issuers() {
  return (
    <Section card title="Trusted issuers" description="The identity providers whose signatures are accepted.">
      <Rows name="config.trusted_issuers" noun="issuer" blank={BLANK_ISSUER} fieldWidth={250}>
        {(row) => (
          <>
            <TextField name={`${row}.name`} label="Name" />
            <TextField name={`${row}.issuer`} label="Issuer (iss)" placeholder="https://id.example.com" />
            <TextField name={`${row}.jwks_url`} label="JWKS URL" placeholder="https://id.example.com/keys" />
            <TextField name={`${row}.audience`} label="Audience" placeholder="The default audience" />
            <TextField name={`${row}.user_claim`} label="User claim" placeholder="sub" />
            <TextField name={`${row}.actor_claim`} label="Actor claim" placeholder="act.sub" />
            <TextField
              name={`${row}.audience_claim`}
              label="Audience claim"
              placeholder="aud"
              description="For Cognito, client_id."
            />
            <TextField
              name={`${row}.required_scope`}
              label="Required scope"
              placeholder="None"
              description="A token needs each, if you list several."
            />
            <SwitchField name={`${row}.trust_email`} label="Take its emails as verified" />
          </>
        )}
      </Rows>
    </Section>
  );
}

interface ServicesProps {
  /** The agents that a service can be held to. */
  callable: Option[];
  spend?: Schema['ChannelSpend'];
}

function Services({ config, callable, spend }: ServicesProps & Pick<ChannelValues, 'config'>) {
  const caps = useCapNotes();
  const issuers = [...new Set(config.trusted_issuers.map(({ name }) => name).filter(Boolean))];
  function spentBy(service: string) {
    const spent = spend?.allowed_agents.find(({ name }) => name === service)?.spent_micros;
    return spent !== undefined && `${money(spent)} spent this UTC month.`;
  }
  return (
    <Section
      card
      title="Allowed agents"
      description="The services that may act for users. Limits and budgets count across all of their users. For requests and tasks, 0 is no limit. Once one has a budget or a list of agents, its issuer's tokens must name an actor."
    >
      <Rows
        name="config.allowed_agents"
        noun="allowed agent"
        blank={{ ...BLANK_SERVICE, issuer: issuers[0] ?? '' }}
        fieldWidth={250}
      >
        {(row, { name, onlySome }) => (
          <>
            <TextField name={`${row}.name`} label="Name" />
            <TextField name={`${row}.actor_sub`} label="Actor claim's value" />
            <SelectField
              name={`${row}.issuer`}
              label="Issuer"
              data={[{ value: '', label: 'Choose one' }, ...issuers]}
            />
            <CountField name={`${row}.rate_limit`} label="Requests a minute" description={caps.rate()} />
            <CountField name={`${row}.max_tasks`} label="Tasks in flight" description={caps.tasks()} />
            <DollarField
              name={`${row}.monthly_budget_micros`}
              label="Monthly budget"
              placeholder="None"
              description={spentBy(name)}
            />
            <SwitchField
              name={`${row}.onlySome`}
              label="Only some agents"
              description="Otherwise, each that accepts tokens."
            />
            {onlySome && <ManyField name={`${row}.agents`} label="Agents" data={callable} placeholder="Add an agent" />}
          </>
        )}
      </Rows>
    </Section>
  );
}

interface Props extends ServicesProps, Resource<Schema['Channel'], Schema['ChannelUpdate']> {
  channel: Schema['Channel'];
  readOnly: boolean;
  /** The agents to choose from. Only the platform's channel says which one answers. */
  agents?: Option[];
}

export function ChannelForm({ channel, agents, callable, spend, readOnly, ...resource }: Props) {
  function check({ enabled, config }: ChannelValues) {
    if (agents && enabled && !config.agent) throw new Refusal('Choose one', 'config.agent');
  }
  return (
    <EditForm
      {...resource}
      stored={channel}
      valuesOf={channelValues}
      bodyOf={channelUpdate}
      check={check}
      label="Save changes"
      success="Changes saved"
      readOnly={readOnly}
    >
      {({ config }) => (
        <>
          <Rules agents={agents} />
          <Issuers />
          <Services config={config} callable={callable} spend={spend} />
        </>
      )}
    </EditForm>
  );
}
