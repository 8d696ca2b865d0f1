// The human-in-the-loop extension's payloads, which the management API passes through untyped.

export interface ToolRequest {
  type: 'tool_approval_request';
  tools: { id: string; name: string; args?: unknown }[];
}

export interface QuestionRequest {
  type: 'ask_user_request';
  id: string;
  questions: { question: string; choices?: string[] | null; multiple?: boolean }[];
}

export const asRequest = (payload: unknown) => payload as ToolRequest | QuestionRequest;

export type Response =
  | { type: 'tool_approval_response'; approvals: { id: string; approved: boolean; rejection_reason?: string }[] }
  | { type: 'ask_user_response'; id: string; answers: { answer: string[] }[] };

/** Gives whether the message was accepted. With a `response`, `text` is what the transcript keeps. */
export type Send = (text: string, response?: Response) => Promise<boolean>;
