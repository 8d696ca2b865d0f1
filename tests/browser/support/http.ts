import type { ServerResponse } from 'node:http';

export function sendJson(response: ServerResponse, status: number, body?: object) {
  response.writeHead(status, { 'Content-Type': 'application/json' }).end(JSON.stringify(body));
}
