import { expect } from '@playwright/test';
import { rename, writeFile } from 'node:fs/promises';
import type { Org } from './api';

const CONFIG = process.env.PORTICO_CONFIG ?? '';

/** The least that speaks the Agent Client Protocol. It is shell, which a sandboxed user can run on any machine. */
export const CODER = {
  command: '/bin/sh',
  args: [
    '-c',
    String.raw`while read -r line; do
      id=$(echo "$line" | sed -E 's/.*"id":("[^"]*"|[0-9]+).*/\1/')
      case $line in
        *'"initialize"'*) result='{"protocolVersion":1}' ;;
        *'"session/new"'*) result='{"sessionId":"one"}' ;;
        *'"session/prompt"'*)
          update='{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"Patched."}}'
          echo '{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"one","update":'"$update"'}}'
          result='{"stopReason":"end_turn"}' ;;
        *) continue ;;
      esac
      echo '{"jsonrpc":"2.0","id":'"$id"',"result":'"$result"'}'
    done`,
  ],
};

/** Replaces the operator's configuration file, and waits until the organization is offered just these. */
export async function offer(org: Org, commands: Record<string, object>, backends: Record<string, object>) {
  const listed = (entries: Record<string, object>) =>
    Object.fromEntries(Object.entries(entries).map(([name, entry]) => [name, { ...entry, organizations: [org.id] }]));
  await writeFile(
    `${CONFIG}.new`,
    JSON.stringify({ acp_commands: listed(commands), agent_backends: listed(backends) }),
  );
  await rename(`${CONFIG}.new`, CONFIG);
  await expect
    .poll(() => org.call('GET', '/catalog'), { intervals: [100] })
    .toMatchObject({ acp_commands: Object.keys(commands), backends: Object.keys(backends) });
}
