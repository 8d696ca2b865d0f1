import { Divider, Group, Stack, Title } from '@mantine/core';
import type { Schema } from '../../api/types';
import { between } from '../../lib/durations';
import { plural } from '../../lib/text';
import { Status } from '../../ui/badges';
import { CopyField } from '../../ui/code';
import { Columns, Section } from '../../ui/layout';
import { Facts, Time } from '../../ui/values';

function Turn({ request, name }: { request: Schema['TurnRequest']; name: string }) {
  const { accepted_at, crashes } = request;
  const after = (at?: string | null) => at && between(accepted_at, at);
  const ids = {
    'Message ID': request.message_id,
    'Request-Id': request.request_id,
    "Caller's X-Request-Id": request.client_request_id,
  };
  return (
    <Stack gap="sm" role="group" aria-label={name}>
      <Divider />
      <Group gap="xs">
        <Title order={3}>{name}</Title>
        <Status of={request.state} />
      </Group>
      <Facts
        of={{
          Accepted: <Time at={accepted_at} seconds />,
          "Agent's revision": request.revision,
          'Started after': after(request.started_at),
          'First text after': after(request.first_text_at),
          'Ended after': after(request.ended_at),
          'Interrupted by a crash': crashes ? plural(crashes, 'time') : null,
        }}
      />
      <Columns min={340} gap={12}>
        {Object.entries(ids).map(([label, id]) => id && <CopyField key={label} label={label} value={id} />)}
      </Columns>
    </Stack>
  );
}

export function Turns({ requests }: { requests: Schema['TurnRequest'][] }) {
  return (
    <Section card title="Turns" description="The request that opened each, and its times from acceptance.">
      {requests.map((request, index) => (
        <Turn key={request.turn} request={request} name={`Turn ${index + 1}`} />
      ))}
    </Section>
  );
}
