// A shop on the official TypeScript MCP SDK's servers. The argument is the port, and the path chooses the revision.
// `/refunds` tells what has run, and `/forget` drops every session, as a restart would.
import { randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { McpServer as McpServer1 } from '@modelcontextprotocol/sdk/server/mcp.js';
import { SSEServerTransport } from '@modelcontextprotocol/sdk/server/sse.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { InMemoryEventStore } from '@modelcontextprotocol/sdk/examples/shared/inMemoryEventStore.js';
import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
import { z } from 'zod';

const refunds = [];
const sessions = new Map();

function shop(Server) {
  const server = new Server({ name: 'shop', version: '1' });
  const inputSchema = z.object({
    order: z.string().regex(/\d+/).meta({ 'x-mcp-header': 'Order' }),
    cents: z.number().int().positive(),
  });
  server.registerTool('refund', { inputSchema }, async (refund, context) => {
    refunds.push(refund);
    // Where the transport can resume a stream, the client has to come back for the answer.
    context.closeSSEStream?.();
    return { content: [{ type: 'text', text: 'Refunded.' }], structuredContent: { receipt: refunds.length } };
  });
  return server;
}

const withSessions = (options) => async (request, response) => {
  const id = request.headers['mcp-session-id'];
  if (id && !sessions.has(id)) return response.writeHead(400).end('No valid session ID provided');
  let transport = sessions.get(id);
  if (!transport) {
    const onsessioninitialized = (id) => sessions.set(id, transport);
    transport = new StreamableHTTPServerTransport({ sessionIdGenerator: randomUUID, onsessioninitialized, ...options });
    await shop(McpServer1).connect(transport);
  }
  await transport.handleRequest(request, response);
};

const routes = {
  '/2026': toNodeHandler(createMcpHandler(() => shop(McpServer), { legacy: 'reject' })),
  '/2025': withSessions({}),
  '/2025-resumed': withSessions({ eventStore: new InMemoryEventStore(), retryInterval: 0 }),
  '/2024': async (request, response) => {
    if (request.method !== 'GET') return response.writeHead(404).end();
    const transport = new SSEServerTransport('/messages', response);
    sessions.set(transport.sessionId, transport);
    await shop(McpServer1).connect(transport);
  },
  '/messages': (request, response) =>
    sessions.get(request.url.split('sessionId=')[1])?.handlePostMessage(request, response) ??
    response.writeHead(404).end(),
  '/refunds': (_, response) => response.end(JSON.stringify(refunds)),
  '/forget': (_, response) => {
    sessions.clear();
    response.end();
  },
};

const server = createServer((request, response) => routes[request.url.split('?')[0]](request, response));
server.listen(Number(process.argv[2]), '127.0.0.1');
