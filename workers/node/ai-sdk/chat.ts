// `client=ui`: the chat client that `useChat` wraps. The client holds the history, as UI messages.

import {
  AbstractChat,
  type Agent,
  type ChatState,
  type ChatTransport,
  DirectChatTransport,
  getToolName,
  isToolUIPart,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  type ToolSet,
  type UIMessage,
} from "ai";
import { type Args, approves, decide, type Job, type Turn } from "../service.ts";
import { load, save } from "../store.ts";

class Chat extends AbstractChat<UIMessage> {}

class UnsettledCallError extends Error {}

/** The SDK leaves the state container to each UI framework. */
const stateOf = (messages: UIMessage[]): ChatState<UIMessage> => ({
  status: "ready",
  error: undefined,
  messages,
  pushMessage(message) {
    this.messages.push(message);
  },
  popMessage() {
    this.messages.pop();
  },
  replaceMessage(index, message) {
    this.messages[index] = message;
  },
  snapshot: (value) => structuredClone(value),
});

const requestsIn = (messages: UIMessage[]) =>
  messages
    .flatMap(({ parts }) => parts.filter(isToolUIPart))
    .filter((part) => part.state === "approval-requested")
    .map((part) => ({
      approvalId: part.approval.id,
      call: { id: part.toolCallId, tool: getToolName(part), args: part.input as Args },
    }));

export async function chat<Tools extends ToolSet>(job: Job, agent: Agent<never, Tools>): Promise<Turn> {
  const transport = new DirectChatTransport({ agent }) as ChatTransport<UIMessage>;
  const client = new Chat({ id: job.id, transport, state: stateOf(JSON.parse(load(job) ?? "[]")) });
  const send = async (message?: { text: string }) => {
    await client.sendMessage(message);
    if (client.error) throw client.error;
    save(job, JSON.stringify(client.messages));
  };
  if (client.messages.length === 0) await send({ text: job.prompt });
  if (job.message) await send({ text: job.message });

  const requests = requestsIn(client.messages);
  const { decisions, strays } = await decide(requests.map(({ call }) => call));
  const answers = [
    ...strays.map((decision) => ({ id: decision.id, decision })),
    ...requests.map(({ approvalId }, at) => ({ id: approvalId, decision: decisions[at] })),
  ];
  for (const { id, decision } of answers) {
    if (!decision) continue;
    await client.addToolApprovalResponse({ id, approved: approves(decision), reason: decision.text ?? undefined });
  }
  // `sendAutomaticallyWhen` makes the same test, but gives no promise of the reply.
  if (lastAssistantMessageIsCompleteWithApprovalResponses(client)) {
    await send();
    // The service knows what became of each call, but the user sees only what the client shows.
    const parts = client.lastMessage?.parts.filter(isToolUIPart) ?? [];
    const stuck = parts.find(({ state }) => state === "approval-responded");
    if (stuck) throw new UnsettledCallError(`the client still shows ${stuck.toolCallId} as ${stuck.state}`);
  }

  const text = client.lastMessage?.parts.findLast((part) => part.type === "text")?.text;
  return { pending: requestsIn(client.messages).map(({ call }) => call), text };
}
