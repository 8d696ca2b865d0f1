import { api } from '../../api/client';
import { useOne } from '../../api/queries';
import { useAgentOptions, useAgents } from '../../api/resources';
import type { Schema } from '../../api/types';
import { EditForm } from '../../forms/EditForm';
import { SelectField } from '../../forms/fields';
import { orNull } from '../../lib/text';
import { useOrg } from '../../shell/org';
import { Loaded } from '../../ui/feedback';
import { Columns, Section } from '../../ui/layout';

const ROLES = { CRAFTER: 'Crafter', GATE: 'Gate', DEVELOPER: 'Developer' };

const bodyOf = ({ default_agent, roles }: { default_agent: string; roles: Record<string, string> }) => ({
  default_agent: orNull(default_agent),
  roles: Object.fromEntries(Object.entries(roles).filter(([, slug]) => slug)),
});

export function Coordination() {
  const { path, can } = useOrg();
  const params = { path };
  const read = () => api.GET('/api/v1/orgs/{org}/coordination', { params });
  const settings = useOne(['coordination', path], read);
  const agents = [{ value: '', label: 'None' }, ...useAgentOptions()];
  const isListed = useAgents().data !== undefined;

  function valuesOf({ default_agent, roles }: Schema['Coordination']) {
    // A deleted agent answers nothing, and the server would refuse to save it again.
    const live = (slug?: string | null) => agents.find(({ value }) => value === slug)?.value ?? '';
    return {
      default_agent: live(default_agent),
      roles: Object.fromEntries(Object.keys(ROLES).map((role) => [role, live(roles?.[role])])),
    };
  }
  return (
    <Section
      card
      title="Coordination"
      description="Which agent answers for each role, when a key that can coordinate sends a message."
    >
      <Loaded query={settings}>
        {(stored) =>
          isListed && (
            <EditForm
              stored={stored}
              valuesOf={valuesOf}
              bodyOf={bodyOf}
              read={read}
              write={({ whole: body, headers }) =>
                api.PUT('/api/v1/orgs/{org}/coordination', { params, body, headers })
              }
              success="Coordination saved"
              readOnly={!can.manage}
            >
              <Columns min={180}>
                <SelectField name="default_agent" label="Default agent" data={agents} />
                {Object.entries(ROLES).map(([role, label]) => (
                  <SelectField key={role} name={`roles.${role}`} label={label} data={agents} />
                ))}
              </Columns>
            </EditForm>
          )
        }
      </Loaded>
    </Section>
  );
}
