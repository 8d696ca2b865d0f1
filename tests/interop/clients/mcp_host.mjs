// Drives the official TypeScript MCP clients through one exchange, and prints what they got as JSON.
// usage: mcp_host.mjs URL KEY TOOL current|earlier forms|plain
const [url, key, name, revision, forms] = process.argv.slice(2);

const info = { name: 'host', version: '1' };
const capabilities = forms === 'forms' ? { elicitation: {} } : {};
const options = { requestInit: { headers: { Authorization: `Bearer ${key}` } } };
const seen = { forms: [], progress: [] };
const onprogress = (update) => seen.progress.push(update.message);

function fill(request) {
  seen.forms.push(request.params);
  return { action: 'accept', content: { answer: 'L' } };
}

async function current() {
  const { Client, StreamableHTTPClientTransport } = await import('@modelcontextprotocol/client');
  const client = new Client(info, { capabilities, versionNegotiation: { mode: { pin: '2026-07-28' } } });
  if (capabilities.elicitation) client.setRequestHandler('elicitation/create', fill);
  await client.connect(new StreamableHTTPClientTransport(new URL(url), options));
  return { client, call: (args) => client.callTool({ name, arguments: args }, { onprogress }) };
}

async function earlier() {
  const { Client } = await import('@modelcontextprotocol/sdk/client/index.js');
  const { StreamableHTTPClientTransport } = await import('@modelcontextprotocol/sdk/client/streamableHttp.js');
  const { ElicitRequestSchema } = await import('@modelcontextprotocol/sdk/types.js');
  const client = new Client(info, { capabilities });
  if (capabilities.elicitation) client.setRequestHandler(ElicitRequestSchema, fill);
  await client.connect(new StreamableHTTPClientTransport(new URL(url), options));
  return { client, call: (args) => client.callTool({ name, arguments: args }, undefined, { onprogress }) };
}

const { client, call } = await { current, earlier }[revision]();
seen.tools = (await client.listTools()).tools.map((tool) => tool.name);
seen.results = [await call({ message: 'Hello' })];
const context_id = seen.results[0].structuredContent.context_id;
seen.results.push(await call({ message: 'An order', context_id }));
if (!capabilities.elicitation) seen.results.push(await call({ message: 'L', context_id }));
await client.close();
console.log(JSON.stringify(seen));
