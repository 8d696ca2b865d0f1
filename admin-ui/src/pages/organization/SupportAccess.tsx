import { Group, Text } from '@mantine/core';
import { api } from '../../api/client';
import { ConfirmButton } from '../../forms/confirm';
import { SelectField } from '../../forms/fields';
import { Form } from '../../forms/Form';
import { useOrg } from '../../shell/org';
import { DialogButton } from '../../ui/dialog';
import { Section } from '../../ui/layout';
import { Time } from '../../ui/values';

const HOUR_MS = 3_600_000;

const DURATIONS = [
  { value: '1', label: '1 hour' },
  { value: '24', label: '1 day' },
  { value: '168', label: '7 days' },
  { value: '720', label: '30 days' },
];

export function SupportAccess() {
  const { org, path, can } = useOrg();
  const until = org.support_access_until;
  const set = (support_access_until: string | null) =>
    api.PATCH('/api/v1/orgs/{org}', { params: { path }, body: { support_access_until } });
  const buttons = can.own && (
    <Group gap="xs">
      <DialogButton label={until ? 'Change end' : 'Grant access'} title="Support access" variant="default">
        <Form
          initial={{ hours: '24' }}
          submit={({ hours }) => set(new Date(Date.now() + Number(hours) * HOUR_MS).toISOString())}
          label="Grant"
          success="Support access granted"
        >
          <Text>
            The platform admin will be able to change your agents, providers, connectors, knowledge and keys, including
            where your agents send what they are told. Those changes stay, so check the audit log afterwards.
          </Text>
          <SelectField name="hours" label="From now, for" data={DURATIONS} data-autofocus />
        </Form>
      </DialogButton>
      {until && (
        <ConfirmButton
          label="End access"
          title="End support access?"
          consequence="The keys, invitations and members that were added under it end at once. Other changes stay."
          run={() => set(null)}
        />
      )}
    </Group>
  );
  return (
    <Section
      card
      title="Support access"
      description="Lets the platform admin change settings for a time, but not read conversations. Only an owner can grant it."
      actions={buttons}
    >
      <Text>
        {until ? (
          <>
            On until <Time at={until} />.
          </>
        ) : (
          'Off. The platform admin can read your settings and usage, post credits and corrections, and delete the organization.'
        )}
      </Text>
    </Section>
  );
}
