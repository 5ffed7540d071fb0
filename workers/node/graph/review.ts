// The exchange between the app and a node or a tool that interrupts by itself.

import { type Args, approves, type Decision, decide, type Pending } from "../service.ts";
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
export async function verdicts(open: Open<Pending>[]): Promise<Reply[]> {
  const { decisions, strays } = await decide(open.map(({ value }) => value));
  const replies = strays.map((stray): Reply => [asInterruptId(stray.id), verdictOf(stray)]);
  for (const [at, { id }] of open.entries()) {
    if (decisions[at]) replies.push([id, verdictOf(decisions[at])]);
  }
  return replies;
}
