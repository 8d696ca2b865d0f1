import { countBy, uniqBy } from 'es-toolkit';
import { api, dataOf } from '../../api/client';
import { useOne, warn } from '../../api/queries';
import type { Schema } from '../../api/types';
import { ChannelForm } from '../../channel/ChannelForm';
import { TokenCheck } from '../../channel/TokenCheck';
import type { Write } from '../../forms/EditForm';
import { Loaded, Notice } from '../../ui/feedback';
import { Page } from '../../ui/layout';
import { SigningKeys } from './SigningKeys';

type ChannelAgent = Schema['ChannelAgent'];

/** Why an agent answers nothing, as the end of a sentence about it. */
const CAUSES: Record<ChannelAgent['state'], string | undefined> = {
  ready: undefined,
  deleted: 'has been deleted',
  not_exposed: 'is not exposed over A2A',
  no_tokens: 'does not accept tokens',
};

const readAgents = () => api.GET('/api/platform/channels/a2a/agents');

const nameOf = ({ name, org_name }: ChannelAgent) => `${name}, of ${org_name}`;

/** The one in use stays listed when it is no longer a choice, or the list would show another. */
function optionsOf(current: ChannelAgent | null | undefined, choices: ChannelAgent[]) {
  const agents = uniqBy(current ? [current, ...choices] : choices, ({ slug }) => slug);
  const counts = countBy(agents, nameOf);
  return agents.map((agent) => {
    const name = nameOf(agent);
    const note = CAUSES[agent.state] ?? (counts[name] === 1 ? undefined : agent.slug);
    return { value: agent.slug, label: note ? `${name} (${note})` : name };
  });
}

function Unanswered({ agent }: { agent: ChannelAgent }) {
  return (
    agent.state !== 'ready' && (
      <Notice tone="bad">
        <strong>This channel answers no calls.</strong> {nameOf(agent)}, {CAUSES[agent.state]}. Choose another agent, or
        switch the channel off.
      </Notice>
    )
  );
}

async function write({ body, headers }: Write<Schema['Channel'], Schema['ChannelUpdate']>) {
  const reply = await api.PUT('/api/platform/channels/a2a', { body, headers });
  // The page's own notice is at its top, out of sight of the button.
  const agent = (await readAgents().catch(() => undefined))?.data?.current;
  if (reply.data?.enabled && agent && agent.state !== 'ready')
    warn(`The channel answers no calls: ${nameOf(agent)}, ${CAUSES[agent.state]}.`);
  return reply;
}

export function ChannelPage() {
  const read = () => api.GET('/api/platform/channels/a2a');
  const channel = useOne(['platform-channel'], read);
  const spend = useOne(['platform-channel-spend'], () => api.GET('/api/platform/channels/a2a/spend'));
  const agents = useOne(['platform-channel-agents'], readAgents, { refetchInterval: 15_000 });
  return (
    <Page
      title="A2A channel"
      description="One agent at /api/a2a, for callers who bring a token from an identity provider that you trust."
    >
      <Loaded query={channel}>
        {({ file, ...saved }) => (
          <>
            {file && (
              <Notice>The server&apos;s configuration file sets this channel, so it can be changed only there.</Notice>
            )}
            {file?.problem && (
              <Notice tone="bad">The file was refused, and the earlier settings stay in force: {file.problem}</Notice>
            )}
            <Loaded query={agents}>
              {({ current, choices }) => (
                <>
                  {saved.enabled && current && <Unanswered agent={current} />}
                  <ChannelForm
                    channel={saved}
                    agents={optionsOf(current, choices)}
                    callable={optionsOf(current, choices)}
                    spend={spend.data}
                    readOnly={Boolean(file)}
                    read={read}
                    write={write}
                  />
                </>
              )}
            </Loaded>
          </>
        )}
      </Loaded>
      <TokenCheck check={(body) => dataOf(api.POST('/api/platform/channels/a2a/check', { body }))} />
      <SigningKeys />
    </Page>
  );
}
