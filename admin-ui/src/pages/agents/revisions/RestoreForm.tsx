import { Text } from '@mantine/core';
import { api, dataOf } from '../../../api/client';
import type { Agent } from '../../../api/types';
import { Form } from '../../../forms/Form';
import { Notice } from '../../../ui/feedback';
import { DOORS } from '../integrate/settings';
import { Differences, type RevisionProps } from './Comparison';

/** What a restore never changes, with the forms' labels. */
const KEPT: Record<string, string> = {
  ...DOORS,
  share_caller_identity: "Share the caller's identity",
  allow_jwt: 'Accept tokens',
  knowledge_base: 'Knowledge base',
};

const inWords = (warning: string) =>
  warning.replace(/^`(\w+)`/, (quoted, field: string) => (KEPT[field] ? `“${KEPT[field]}”` : quoted));

export function RestoreForm({ path, number, latest }: RevisionProps) {
  const params = { path: { ...path, number: String(number) } };
  const restore = () => dataOf(api.POST('/api/v1/orgs/{org}/agents/{slug}/revisions/{number}/restore', { params }));
  const result = ({ warnings }: Agent) => (
    <>
      <Notice tone="good">Revision {number} is restored.</Notice>
      {warnings?.map((warning) => (
        <Notice key={warning} tone="warn">
          {inWords(warning)}
        </Notice>
      ))}
    </>
  );
  return (
    <Form initial={{}} submit={restore} label="Restore" result={result}>
      <Text>
        Its settings become a new revision. Who can call the agent and how, what it learns of them, and its knowledge
        base stay as they are, and a secret that has been dropped does not come back.
      </Text>
      <Differences path={path} from={latest} to={number} except={Object.keys(KEPT).map((field) => `a2a.${field}`)} />
    </Form>
  );
}
