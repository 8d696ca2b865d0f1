import type { ServerResponse } from 'node:http';
import { sendJson } from './http';

export interface McpRequest {
  id?: number | string;
  method: string;
  params?: { protocolVersion?: string; name?: string; arguments?: object };
}

/** If the console ever read this as markup, there would be an image to find. */
export const MARKUP = '<img src=x alt=injected> <b>bold</b>';

const TOOLS = [
  { name: 'stock', description: "Count an item's stock.", inputSchema: { type: 'object' } },
  { name: 'refund', description: 'Pay an order back.', inputSchema: { type: 'object' } },
];

/** The scripted MCP server, which is stateless. */
export class Shop {
  readonly refunds: unknown[] = [];
  private tools = TOOLS;

  rename(from: string, to: string) {
    this.tools = this.tools.map((tool) => (tool.name === from ? { ...tool, name: to } : tool));
  }

  respond(request: McpRequest, response: ServerResponse) {
    const { id } = request;
    if (id === undefined) return sendJson(response, 202);
    const result = this.resultOf(request);
    const outcome = result ? { result } : { error: { code: -32601, message: 'No such method' } };
    sendJson(response, 200, { jsonrpc: '2.0', id, ...outcome });
  }

  private resultOf({ method, params }: McpRequest) {
    if (method === 'initialize') {
      return {
        protocolVersion: params?.protocolVersion,
        capabilities: { tools: {} },
        serverInfo: { name: 'shop', version: '1' },
      };
    }
    if (method === 'tools/list') return { tools: this.tools };
    if (method !== 'tools/call') return undefined;
    if (params?.name === 'refund') this.refunds.push(params.arguments);
    return {
      content: [{ type: 'text', text: params?.name === 'refund' ? 'Refunded order 1042.' : `12 jars of ${MARKUP}` }],
    };
  }
}
