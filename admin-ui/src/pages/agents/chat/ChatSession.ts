import { Refusal } from '../../../api/errors';
import { refresh } from '../../../api/queries';
import { isRunning, newExchange, pausedIn, withEvent, type Exchange, type Outcome } from './exchange';
import { loadExchanges, readLatest, type History } from './history';
import { asRequest, type Response } from './requests';
import { rejoin, sendMessage, type AgentPath, type ChatEvents } from './stream';

const RETRY_MS = 500;
const MAX_RETRY_MS = 5000;

const UNCONFIRMED = 'Portico did not confirm your message. Send it again: if it did arrive, it will not run twice.';
const DECIDE_FIRST = 'Approve or reject the request above, or cancel its task, before you send a message.';

export interface ChatState extends History {
  conversation?: string;
  /** A message is on its way, and has not been accepted yet. */
  sending?: boolean;
  /** Why the last message was not accepted. */
  failure?: string;
}

/** Asking again would get the same answer. */
const isFinal = (error: unknown): error is Refusal =>
  error instanceof Refusal && error.status >= 400 && error.status < 500;

/** `crypto.randomUUID` is withheld from pages served over plain HTTP. */
const newRequestId = () => `chat-${crypto.getRandomValues(new Uint32Array(3)).join('-')}`;

const waitsForCaller = ({ outcome }: Exchange) =>
  Boolean(outcome.request) && asRequest(outcome.request).type === 'tool_approval_request';

/** One open chat: its exchanges, and the streams that add to them. It is a store for `useSyncExternalStore`. */
export class ChatSession {
  private readonly listeners = new Set<() => void>();
  private listening = new AbortController();
  /** A message that may have arrived. Sending it again under the same id cannot start a second turn. */
  private unconfirmed?: { content: string; requestId: string };

  constructor(
    private readonly path: AgentPath,
    private state: ChatState,
  ) {}

  subscribe = (listener: () => void) => {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  };

  snapshot = () => this.state;

  /** Follows the turns that are running, until the function that it gives is called. */
  open() {
    const listening = (this.listening = new AbortController());
    this.followRunning(this.state.exchanges);
    return () => listening.abort();
  }

  /** Gives whether the message was accepted, as soon as that is known. Its answer then streams. */
  async send(text: string, { response, knowledgeBase }: { response?: Response; knowledgeBase?: string }) {
    const { conversation, exchanges, sending } = this.state;
    if (sending) return false;
    if (!response && pausedIn(exchanges).some(waitsForCaller)) {
      this.set({ failure: DECIDE_FIRST });
      return false;
    }
    const body = { text, conversation_id: conversation, knowledge_base: knowledgeBase, structured: true, response };
    const content = JSON.stringify([text, response]);
    const retried = this.unconfirmed?.content === content ? this.unconfirmed : undefined;
    const requestId = retried?.requestId ?? newRequestId();
    this.set({ sending: true, failure: undefined });
    try {
      // Closing the chat cuts the request only once its fate is known, or a sent message would stay as the draft.
      const request = new AbortController();
      const events = sendMessage(this.path, body, requestId, request.signal);
      const first = await events.next();
      const { signal } = this.listening;
      if (signal.aborted) request.abort();
      else signal.addEventListener('abort', () => request.abort());
      if (first.done || first.value.type !== 'state') throw new Error('The stream did not start with a state');
      this.unconfirmed = undefined;
      void this.answer(text, first.value, events, retried !== undefined);
      return true;
    } catch (error) {
      this.unconfirmed = { content, requestId };
      const answered = error instanceof Refusal && error.status !== 0;
      this.set({ sending: false, failure: answered ? error.message : UNCONFIRMED });
      return false;
    }
  }

  /** Replaces what is shown of a task with what the record says, unless the chat has moved on meanwhile. */
  async reread(task: string) {
    const { conversation, exchanges: before } = this.state;
    if (!conversation) return;
    const fresh = await loadExchanges({ org: this.path.org, conversation }, task);
    const { exchanges, sending } = this.state;
    const isOfTask = ({ outcome }: Exchange) => outcome.task_id === task;
    const last = exchanges.findLast(isOfTask);
    if (sending || last?.stream || last !== before.findLast(isOfTask)) return;
    this.set({
      exchanges: exchanges.flatMap((other) => (other === last ? fresh : isOfTask(other) ? [] : [other])),
      failure: undefined,
    });
    this.followRunning(fresh);
  }

  async showEarlier() {
    const { exchanges, earlier } = await readLatest(this.path.org, this.state.earlier);
    this.set({ exchanges: [...exchanges, ...this.state.exchanges], earlier });
  }

  private async answer(text: string, outcome: Outcome, events: ChatEvents, isRetry: boolean) {
    const { exchanges } = this.state;
    // The server knows the text of a task that waits for an owner, and carries that task on.
    const waited = pausedIn(exchanges).find(
      (other) => other.outcome.task_id === outcome.task_id && other.outcome.waits_for_owner,
    );
    const exchange: Exchange = { ...newExchange(text, outcome, waited?.blocks), stream: 'open' };
    this.set({
      exchanges: [...exchanges.filter((other) => other !== waited), exchange],
      conversation: outcome.conversation_id,
      sending: false,
    });
    const ended = await this.follow(exchange, events);
    // Either may have replayed a turn that was already shown. If this read fails, the turn only shows twice.
    if (isRetry || (waited && ended.outcome.waits_for_owner)) await this.reread(outcome.task_id).catch(() => undefined);
  }

  private followRunning(exchanges: Exchange[]) {
    for (const exchange of exchanges) if (exchange.stream) void this.follow(exchange);
  }

  /** Shows a turn to its end, joining it again whenever the connection is lost. Gives the exchange as it ended. */
  private async follow(exchange: Exchange, events?: ChatEvents) {
    const { signal } = this.listening;
    const show = (changes: Partial<Exchange>) => {
      exchange = { ...exchange, ...changes };
      this.set({ exchanges: this.state.exchanges.map((other) => (other.key === exchange.key ? exchange : other)) });
    };
    for (let failures = 0; !signal.aborted; failures++) {
      // The text so far stays on screen until the replay begins.
      let replayFrom = events ? undefined : { blocks: exchange.earlierBlocks };
      try {
        for await (const event of events ?? rejoin({ ...this.path, task: exchange.outcome.task_id }, signal)) {
          show(withEvent({ ...exchange, ...replayFrom, stream: 'open' }, event));
          replayFrom = undefined;
        }
      } catch (error) {
        if (isFinal(error)) show({ error: error.message });
      }
      if (signal.aborted) break;
      if (exchange.error || !isRunning(exchange)) {
        show({ stream: undefined });
        void refresh();
        break;
      }
      events = undefined;
      show({ stream: 'lost' });
      await new Promise((resolve) => setTimeout(resolve, Math.min(RETRY_MS * 2 ** failures, MAX_RETRY_MS)));
    }
    return exchange;
  }

  private set(changes: Partial<ChatState>) {
    this.state = { ...this.state, ...changes };
    for (const listener of this.listeners) listener();
  }
}
