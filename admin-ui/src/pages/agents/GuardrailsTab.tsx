import { Button } from '@mantine/core';
import { Link } from 'react-router';
import { api } from '../../api/client';
import { useOne } from '../../api/queries';
import type { Agent, Schema } from '../../api/types';
import { EditForm } from '../../forms/EditForm';
import { SelectField, SuggestField } from '../../forms/fields';
import { Rows } from '../../forms/Rows';
import { visible } from '../../lib/json';
import { choices } from '../../lib/text';
import { useOrg } from '../../shell/org';
import { Notice, ReadOnlyNotice } from '../../ui/feedback';
import { Section } from '../../ui/layout';
import { agentResource, useAgent } from './current';

const ACTIONS: Record<Schema['Action'], string> = {
  require_approval: 'Require approval',
  allow: 'Allow',
  deny: 'Deny',
};
export const APPROVERS: Record<Schema['Approver'], string> = { owner: 'An owner or admin', caller: 'The caller' };
const BLANK: Schema['Guardrail'] = { tool: '', action: 'require_approval', approver: 'owner' };

const MAX_SUGGESTIONS = 200;

const valuesOf = ({ guardrails }: Agent) => ({ guardrails: guardrails.map((rule) => ({ ...BLANK, ...rule })) });

const bodyOf = ({ guardrails }: ReturnType<typeof valuesOf>): Schema['AgentPatch'] => ({
  guardrails: guardrails.map((rule) => (rule.action === 'require_approval' ? rule : { ...rule, approver: undefined })),
});

function LostRule({ rule: { index, tool, new_tools } }: { rule: Schema['LostRule'] }) {
  return (
    <Notice tone="warn">
      Rule {index + 1} has lost its tool: <code>{tool}</code> was renamed, removed or misspelt.{' '}
      {new_tools.length > 0
        ? `Until you change the rule, new tools wait for an owner, unless another rule decides: ${visible(new_tools.join(', '))}.`
        : 'Until you change the rule, any new tool that may have replaced it waits for an owner.'}
    </Notice>
  );
}

export function GuardrailsTab() {
  const { can, to } = useOrg();
  const { agent, path } = useAgent();
  const inventory = useOne(['agent-tools', path], () =>
    api.GET('/api/v1/orgs/{org}/agents/{slug}/tools', { params: { path } }),
  ).data;
  const queue = can.converse && (
    <Button component={Link} to={to('guardrails')} variant="default">
      Open the approval queue
    </Button>
  );
  return (
    <>
      {!can.manage && <ReadOnlyNotice />}
      {agent.runtime?.kind === 'remote' && (
        <Notice tone="warn">
          Rules are not enforced on a remote agent, which runs its tools itself. Have its own framework ask for
          confirmation, which Portico turns into an approval.
        </Notice>
      )}
      {inventory?.lost_rules.map((rule) => (
        <LostRule key={rule.index} rule={rule} />
      ))}
      {inventory && inventory.unreachable.length > 0 && (
        <Notice>
          The tools of {inventory.unreachable.join(', ')} cannot be listed now, so rules for them cannot be checked.
        </Notice>
      )}
      <Section
        card
        title="Rules"
        description="The first rule that matches a tool decides. A tool that none matches is allowed, except that an outside caller's use of one marked destructive waits for an owner."
        actions={queue}
      >
        <EditForm
          {...agentResource(path)}
          stored={agent}
          valuesOf={valuesOf}
          bodyOf={bodyOf}
          label="Save rules"
          success="Rules saved"
          readOnly={!can.manage}
        >
          <Rows name="guardrails" noun="rule" blank={BLANK} ordered none="There are no rules.">
            {(row, { action }) => (
              <>
                <SuggestField
                  data={[...new Set(inventory?.tools)]}
                  limit={MAX_SUGGESTIONS}
                  name={`${row}.tool`}
                  label="Tool"
                  placeholder="shop/refund*"
                  description="A name or connector/name. * matches anything."
                />
                <SelectField name={`${row}.action`} label="Action" data={choices(ACTIONS)} />
                {action === 'require_approval' ? (
                  <SelectField name={`${row}.approver`} label="Approver" data={choices(APPROVERS)} />
                ) : (
                  <div />
                )}
              </>
            )}
          </Rows>
        </EditForm>
      </Section>
    </>
  );
}
