// The AI SDK's pause is part of the conversation, so the server saves the messages and adds the decisions.

import type { ModelMessage, ToolApprovalResponse } from "ai";
import { type Args, approves, type Decision, decide, type Job, type Turn } from "../service.ts";
import { load, save } from "../store.ts";

/** Runs the agent on a conversation and returns the messages to add to it. */
type Generate = (messages: ModelMessage[]) => Promise<ModelMessage[]>;

type Part = Exclude<ModelMessage["content"], string>[number];

const partsOf = (messages: ModelMessage[]) =>
  messages.flatMap(({ content }): Part[] => (typeof content === "string" ? [] : content));

/** A later turn can use an id again, so a request belongs to the call before it and to the answers after it. */
function requestsIn(messages: ModelMessage[]) {
  return partsOf(messages).flatMap((request, at, parts) => {
    if (request.type !== "tool-approval-request") return [];
    const { approvalId, toolCallId: id } = request;
    const calls = parts.slice(0, at).filter((part) => part.type === "tool-call");
    const call = calls.findLast(({ toolCallId }) => toolCallId === id);
    if (!call) return [];
    const answers = parts.slice(at).filter((part) => part.type === "tool-approval-response");
    return {
      approvalId,
      open: !answers.some((answer) => answer.approvalId === approvalId),
      call: { id, tool: call.toolName, args: call.input as Args },
    };
  });
}

const response = (approvalId: string, decision: Decision): ToolApprovalResponse => ({
  type: "tool-approval-response",
  approvalId,
  approved: approves(decision),
  reason: decision.text ?? undefined,
});

export async function converse(job: Job, generate: Generate): Promise<Turn> {
  let messages: ModelMessage[] = JSON.parse(load(job) ?? "[]");
  const openRequests = () => requestsIn(messages).filter(({ open }) => open);
  const add = async (message: ModelMessage) => {
    messages = [...messages, message, ...(await generate([...messages, message]))];
    save(job, JSON.stringify(messages));
  };
  if (messages.length === 0) await add({ role: "user", content: job.prompt });
  if (job.message) await add({ role: "user", content: job.message });

  // The SDK judges a decision that names no request. Its refusal leaves the pause as it was.
  for (const stray of (await decide(requestsIn(messages).map(({ call }) => call))).strays) {
    await add({ role: "tool", content: [response(stray.id, stray)] }).catch((error) => {
      // By name, because an error from a workflow run has lost its class.
      if (error?.name !== "AI_InvalidToolApprovalError") throw error;
    });
  }

  const requests = openRequests();
  const { decisions } = await decide(requests.map(({ call }) => call));
  const content = requests.flatMap(({ approvalId }, at) => {
    const decision = decisions[at];
    return decision ? [response(approvalId, decision)] : [];
  });
  // The SDK needs all of a turn's decisions at once.
  if (content.length > 0 && content.length === requests.length) await add({ role: "tool", content });

  const text = partsOf(messages.slice(-1)).flatMap((part) => (part.type === "text" ? part.text : []));
  return { pending: openRequests().map(({ call }) => call), text: text.join("") };
}
