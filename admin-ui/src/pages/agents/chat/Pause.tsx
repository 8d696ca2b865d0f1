import { Button, Fieldset, Stack } from '@mantine/core';
import { useQuery } from '@tanstack/react-query';
import { api } from '../../../api/client';
import { everyPage, LIVE_MS } from '../../../api/queries';
import type { Schema } from '../../../api/types';
import { Markdown } from '../../../messages/Markdown';
import { useOrg } from '../../../shell/org';
import { Loaded } from '../../../ui/feedback';
import { STATES } from '../../activity/states';
import { CallerApprovals } from './CallerApprovals';
import type { Exchange, Outcome } from './exchange';
import { loadTask } from './history';
import { OwnerApprovals } from './OwnerApprovals';
import { Questions } from './Questions';
import { asRequest, type Send } from './requests';

const isSamePause = (task: Schema['TaskDetail'], shown: Outcome) =>
  STATES[task.state] === 'paused' &&
  task.waits_for_owner === Boolean(shown.waits_for_owner) &&
  JSON.stringify(task.request ?? null) === JSON.stringify(shown.request ?? null);

async function loadPause(org: string, shown: Outcome) {
  const { task_id } = shown;
  const loadApprovals = () =>
    everyPage((page) =>
      api.GET('/api/v1/orgs/{org}/approvals', { params: { path: { org }, query: { ...page, task_id } } }),
    );
  const approvals = shown.waits_for_owner ? await loadApprovals() : [];
  // Read second, so that requests which closed with their task are never taken for a decision.
  const task = await loadTask(org, task_id);
  const turnBegan = Date.parse(task.requests.at(-1)?.accepted_at ?? task.created_at);
  const isOfPause = ({ status, created_at }: Schema['Approval']) =>
    status === 'pending' || Date.parse(created_at) >= turnBegan;
  return { goesOn: isSamePause(task, shown), approvals: approvals.filter(isOfPause).reverse() };
}

function Request({ outcome: { request, message }, send }: { outcome: Outcome; send: Send }) {
  // A pause in words alone is answered with a message.
  if (!request) return <Markdown>{message ?? ''}</Markdown>;
  const asked = asRequest(request);
  return asked.type === 'ask_user_request' ? (
    <Questions request={asked} send={send} />
  ) : (
    <CallerApprovals request={asked} send={send} />
  );
}

interface Props {
  exchange: Exchange;
  send: Send;
  sending: boolean;
  /** Whether a message now would reach a task that waits for an owner. */
  canCarryOn: boolean;
  onCancel: () => void;
  /** Told that the task was cancelled, expired, or was answered somewhere else. */
  onMovedOn: () => Promise<void>;
}

/** What a paused task asks for, for as long as it does. */
export function Pause({ exchange: { key, said, outcome }, send, sending, canCarryOn, onCancel, onMovedOn }: Props) {
  const { org } = useOrg().path;
  const watched = useQuery({
    queryKey: ['pause', key],
    async queryFn() {
      const pause = await loadPause(org, outcome);
      if (!pause.goesOn) await onMovedOn();
      return pause;
    },
    refetchInterval: LIVE_MS,
    gcTime: 0,
  });
  async function carryOn() {
    // Once the task has ended, the same text would start another, and pay for it.
    const pause = await loadPause(org, outcome).catch(() => undefined);
    if (pause?.goesOn) await send(said);
    else await watched.refetch();
  }
  return (
    <Fieldset variant="unstyled" miw={0} disabled={sending}>
      <Stack gap="xs">
        {outcome.waits_for_owner ? (
          <Loaded query={watched}>
            {({ goesOn, approvals }) =>
              goesOn && <OwnerApprovals approvals={approvals} carryOn={canCarryOn ? () => void carryOn() : undefined} />
            }
          </Loaded>
        ) : (
          <Request outcome={outcome} send={send} />
        )}
        <Button variant="subtle" color="gray" c="dimmed" size="compact-sm" mr="auto" onClick={onCancel}>
          Cancel task
        </Button>
      </Stack>
    </Fieldset>
  );
}
