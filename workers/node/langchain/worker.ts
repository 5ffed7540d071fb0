import type { BuiltInState, Decision as Choice, HITLRequest } from "langchain";
import { verdicts } from "../graph/review.ts";
import { advance, type Open, type Reply, userSays } from "../graph/thread.ts";
import { type Decision, decide, type Pending, serve } from "../service.ts";
import { buildAgent } from "./agents.ts";

const callsOf = ({ value }: Open<HITLRequest>): Pending[] =>
  value.actionRequests.map(({ description, name, args }) => ({ id: description ?? "", tool: name, args }));

function choiceOf({ decision, tool: name, args, text }: Decision): Choice {
  if (decision === "approve") return { type: "approve" };
  if (decision === "edit") return { type: "edit", editedAction: { name, args } };
  return decision === "respond"
    ? { type: "respond", message: text ?? "" }
    : { type: "reject", message: text ?? undefined };
}

/** The middleware takes all of a turn's decisions at once, and matches them to calls by position. */
async function reply(request: Open<HITLRequest>): Promise<Reply[]> {
  const made = (await decide(callsOf(request))).decisions;
  return made.every((decision) => decision !== null) ? [[request.id, { decisions: made.map(choiceOf) }]] : [];
}

await serve(async (job) => {
  const { graph } = await buildAgent(job);
  if (job.shape.gate === "inside") {
    const { open, state } = await advance<Pending, BuiltInState>(job, graph, userSays(job.prompt), verdicts);
    return { pending: open.map(({ value }) => value), text: state.messages.at(-1)?.text };
  }
  const answer = async (open: Open<HITLRequest>[]) => (await Promise.all(open.map(reply))).flat();
  const { open, state } = await advance<HITLRequest, BuiltInState>(job, graph, userSays(job.prompt), answer);
  return { pending: open.flatMap(callsOf), text: state.messages.at(-1)?.text };
});
