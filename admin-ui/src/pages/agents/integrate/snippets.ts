// First calls. By A2A there are three that need no package, and one for each framework.

import adk from './frameworks/adk.py?raw';
import crewai from './frameworks/crewai.py?raw';
import litellm from './frameworks/litellm.py?raw';
import maf from './frameworks/maf.py?raw';
import strands from './frameworks/strands.py?raw';

/** They are files, so that `tests/run frameworks` can run them. */
const FRAMEWORKS = { 'Google ADK': adk, Strands: strands, CrewAI: crewai, LiteLLM: litellm, 'Agent Framework': maf };

export const frameworks = (endpoint: string) =>
  Object.entries(FRAMEWORKS).map(
    ([name, code]) => [name, code.trimEnd().replace('"AGENT_ENDPOINT"', () => JSON.stringify(endpoint))] as const,
  );

/** The server's command is one line. This gives each header and the body their own. */
export const shell = (curl: string) => curl.replace(/ (?=-H |-d '\{)/g, ' \\\n  ');

export const python = (endpoint: string) => `import json, os, urllib.request, uuid

message = {"messageId": str(uuid.uuid4()), "role": "ROLE_USER", "parts": [{"text": "What can you do?"}]}
request = urllib.request.Request(
    ${JSON.stringify(endpoint)},
    headers={
        "Authorization": f"Bearer {os.environ['PORTICO_KEY']}",
        "Content-Type": "application/json",
        "A2A-Version": "1.0",
    },
    data=json.dumps({"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message}}).encode(),
)
with urllib.request.urlopen(request) as response:
    print(json.dumps(json.load(response), indent=2))`;

export const javascript = (
  endpoint: string,
) => `const message = { messageId: crypto.randomUUID(), role: "ROLE_USER", parts: [{ text: "What can you do?" }] };
const response = await fetch(${JSON.stringify(endpoint)}, {
  method: "POST",
  headers: {
    Authorization: \`Bearer \${process.env.PORTICO_KEY}\`,
    "Content-Type": "application/json",
    "A2A-Version": "1.0",
  },
  body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "SendMessage", params: { message } }),
});
console.log(JSON.stringify(await response.json(), null, 2));`;

export const mcpPython = (url: string, slug: string) => `# pip install "mcp>=2"
import asyncio, os

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

URL = ${JSON.stringify(url)}


async def main():
    headers = {"Authorization": f"Bearer {os.environ['PORTICO_KEY']}"}
    async with httpx2.AsyncClient(headers=headers, timeout=60) as http:
        async with Client(streamable_http_client(URL, http_client=http)) as client:
            result = await client.call_tool(${JSON.stringify(slug)}, {"message": "What can you do?"})
            print(result.content[0].text)


asyncio.run(main())`;

export const mcpHost = (url: string, slug: string) =>
  JSON.stringify(
    { mcpServers: { [slug]: { type: 'http', url, headers: { Authorization: 'Bearer YOUR_KEY' } } } },
    null,
    2,
  );

export const openai = (url: string, slug: string) => `# pip install openai
import os

from openai import OpenAI

client = OpenAI(base_url=${JSON.stringify(url)}, api_key=os.environ["PORTICO_KEY"])
reply = client.chat.completions.create(
    model=${JSON.stringify(slug)},
    messages=[{"role": "user", "content": "What can you do?"}],
)
print(reply.choices[0].message.content)`;

export const clientCredentials = (
  tokenUrl: string,
  keyId: string,
  curl: string,
) => `TOKEN=$(curl -sS '${tokenUrl.replaceAll("'", '%27')}' \\
  -u "${keyId}:$PORTICO_KEY" \\
  -d grant_type=client_credentials | jq -r .access_token)
${shell(curl).replace('$PORTICO_KEY', '$TOKEN')}`;
