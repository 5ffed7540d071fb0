// The exchange between a hand-built graph's review node and the app.

import { type Args, approves, type Decision, type Pending } from "../service/protocol.ts";
import type { Service } from "../service/service.ts";
import type { Open, Reply } from "./thread.ts";

/** An object, because LangGraph before 1.7 takes a bare `false` for no input at all. */
export interface Verdict {
  approved: boolean;
  args?: Args;
  text?: string;
}

const verdictOf = (decision: Decision): Verdict => ({
  approved: approves(decision),
  args: decision.decision === "edit" ? decision.args : undefined,
  text: decision.text ?? undefined,
});

/** If one key is not shaped like an interrupt's id, LangGraph gives the whole map to a node as its answer. */
const asInterruptId = (id: string) => process.getBuiltinModule("node:crypto").hash("sha256", id).slice(0, 32);

/** The verdicts by interrupt id. LangGraph judges those that name no open interrupt. */
export function verdicts(service: Service, open: Open<Pending>[]): Reply[] {
  const replies = service
    .strays(open.map(({ value }) => value))
    .map((stray): Reply => [asInterruptId(stray.id), verdictOf(stray)]);
  for (const { id, value } of open) {
    const decision = service.decisionFor(value);
    if (decision) replies.push([id, verdictOf(decision)]);
  }
  return replies;
}
