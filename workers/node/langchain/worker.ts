import {
  type BuiltInState,
  type Decision as Choice,
  createAgent,
  type HITLRequest,
  humanInTheLoopMiddleware,
  type InterruptOnConfig,
  tool,
} from "langchain";
import { checkpointerFor } from "../graph/checkpointer.ts";
import { chatModel } from "../graph/model.ts";
import { advance, type Open, type Reply } from "../graph/thread.ts";
import { DELEGATE } from "../service/delegate.ts";
import { serve } from "../service/main.ts";
import type { Args, Decision, Pending, Tool } from "../service/protocol.ts";
import { needsReview } from "../service/rules.ts";
import type { Service } from "../service/service.ts";

const gateOf = ({ decisions }: Service, spec: Tool): InterruptOnConfig => ({
  // Older releases throw at the word "respond", so it is named only when it is needed.
  allowedDecisions: decisions.some(({ decision }) => decision === "respond")
    ? ["approve", "edit", "reject", "respond"]
    : ["approve", "edit", "reject"],
  when: ({ toolCall }) => needsReview(spec, toolCall.args),
  // A request has no field for its call's id.
  description: ({ id }) => id ?? "",
});

const userSays = (content: string) => ({ messages: [{ role: "user", content }] });

async function buildAgent(service: Service) {
  const { job } = service;
  const checkpointer = await checkpointerFor(job);
  const common = { model: chatModel(job), systemPrompt: job.instructions };
  const tools = job.tools.map(({ name, description, parameters }) =>
    tool((args) => service.call(name, args as Args), { name, description, schema: parameters }),
  );
  const interruptOn = Object.fromEntries(job.tools.map((spec) => [spec.name, gateOf(service, spec)]));
  const gated = { ...common, tools, middleware: [humanInTheLoopMiddleware({ interruptOn })] };
  if (!job.settings.delegate) return createAgent({ ...gated, checkpointer });

  // With no checkpointer of its own, the sub-agent saves into its caller's, and its interrupts rise to it.
  const specialist = createAgent(gated);
  const ask = async (args: unknown) =>
    (await specialist.invoke(userSays(String((args as Args).input)))).messages.at(-1)?.text;
  return createAgent({ ...common, tools: [tool(ask, DELEGATE)], checkpointer });
}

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
function reply(service: Service, request: Open<HITLRequest>): Reply[] {
  const made = callsOf(request).map((call) => service.decisionFor(call));
  return made.every((decision) => decision !== undefined) ? [[request.id, { decisions: made.map(choiceOf) }]] : [];
}

await serve(async (service) => {
  const { job } = service;
  const { graph } = await buildAgent(service);
  const answer = (open: Open<HITLRequest>[]) => open.flatMap((request) => reply(service, request));
  const { open, state } = await advance<HITLRequest, BuiltInState>(job, graph, userSays(job.prompt), answer);
  return { pending: open.flatMap(callsOf), text: state.messages.at(-1)?.text };
});
