import { Text } from '@mantine/core';
import { api } from '../../api/client';
import { useKeyName } from '../../api/keys';
import { SelectField } from '../../forms/fields';
import { Form } from '../../forms/Form';
import { useOrg } from '../../shell/org';
import { Loaded, Notice } from '../../ui/feedback';
import { useUsage } from './rows';

interface Props {
  user: string;
}

function EraseForm({ user, callers }: Props & { callers: { value: string; label: string }[] }) {
  const { path } = useOrg();
  const erase = ({ caller }: { caller: string }) =>
    api.POST('/api/v1/orgs/{org}/callers/{caller}/erase-user', {
      params: { path: { ...path, caller } },
      body: { user },
    });
  return (
    <Form
      initial={{ caller: callers[0]?.value ?? '' }}
      submit={erase}
      label="Erase"
      look="danger"
      success={({ response }) => (response.status === 202 ? 'The erasure has begun' : 'End user erased')}
    >
      <Text>
        This erases the end user&apos;s name and what was said in their tasks, and cancels those that are open. Their
        usage stays, under the name &quot;Erased&quot;. This cannot be undone.
      </Text>
      <SelectField
        name="caller"
        label="Caller"
        data={callers}
        description="Each caller names its own users, so the same name under another caller stays."
      />
    </Form>
  );
}

export function EraseEndUser({ user }: Props) {
  const keyName = useKeyName();
  return (
    <Loaded query={useUsage({ ...useOrg().path, user }, 'caller')}>
      {(rows) => {
        // A caller that has had several names has a row for each.
        const names = new Map(rows.map(({ caller = '', caller_name = '' }) => [caller, keyName(caller, caller_name)]));
        if (names.size === 0) return <Notice>No caller has this end user any more.</Notice>;
        return <EraseForm user={user} callers={[...names].map(([value, label]) => ({ value, label }))} />;
      }}
    </Loaded>
  );
}
