import { useQuery } from '@tanstack/react-query';
import { SearchX } from 'lucide-react';
import { useId } from 'react';
import { Navigate } from 'react-router';
import { api, dataOf } from '../../../api/client';
import { isMissing } from '../../../api/errors';
import { useOrg } from '../../../shell/org';
import { Empty, Loaded } from '../../../ui/feedback';
import { useAgent } from '../current';
import { Chat, type ChatProps } from './Chat';
import { loadHistory, type History } from './history';

/** A conversation from the address. One that is not the member's own chat with this agent leads to where it belongs. */
export function Reopened({ conversation, ...chat }: Omit<ChatProps, 'history'> & { conversation: string }) {
  const { me, to } = useOrg();
  const { org, slug } = useAgent().path;
  async function load(): Promise<History | { elsewhere: string }> {
    const path = { org, conversation };
    const found = await dataOf(api.GET('/api/v1/orgs/{org}/conversations/{conversation}', { params: { path } }));
    // A sub-agent's side of a member's chat has that member as its caller, but takes no messages.
    if (found.caller !== me.id || found.delegated) return { elsewhere: `activity/conversations/${conversation}` };
    if (found.agent !== slug) return { elsewhere: `agents/${found.agent}/chat?conversation=${conversation}` };
    return loadHistory(path);
  }
  // Read once for each opening, so the key is this component's own.
  const opening = useQuery({ queryKey: ['history', useId()], queryFn: load, staleTime: 'static', gcTime: 0 });
  if (isMissing(opening.error)) {
    return (
      <Empty icon={SearchX} title="There is no such chat" text="It may have been deleted, or be somebody else's." />
    );
  }
  return (
    <Loaded query={opening}>
      {(found) =>
        'elsewhere' in found ? (
          <Navigate to={to(found.elsewhere)} replace />
        ) : (
          <Chat history={found} conversation={conversation} {...chat} />
        )
      }
    </Loaded>
  );
}
