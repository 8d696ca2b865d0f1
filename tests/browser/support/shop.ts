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

/** A stateless MCP server. */
export class Shop {
  readonly refunds: unknown[] = [];
  private tools = TOOLS;

  rename(from: string, to: string) {
    this.tools = this.tools.map((tool) => (tool.name === from ? { ...tool, name: to } : tool));
  }

  answer({ method, params }: McpRequest) {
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
