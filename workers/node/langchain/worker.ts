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
import {
  type Args,
  callTool,
  DELEGATE,
  type Decision,
  decide,
  type Job,
  needsReview,
  type Pending,
  serve,
  type Tool,
} from "../service.ts";

const gateOf = ({ decisions }: Job, spec: Tool): InterruptOnConfig => ({
  // Older releases throw at the word "respond", so it is named only when it is needed.
  allowedDecisions: decisions.some(({ decision }) => decision === "respond")
    ? ["approve", "edit", "reject", "respond"]
    : ["approve", "edit", "reject"],
  when: ({ toolCall }) => needsReview(spec.name, toolCall.args),
  // A request has no field for its call's id.
  description: ({ id }) => id ?? "",
});

type Schema = { type: "object" };

const TASK = { type: "object" as const, properties: { input: { type: "string" as const } }, required: ["input"] };

const userSays = (content: string) => ({ messages: [{ role: "user", content }] });

async function buildAgent(job: Job) {
  const checkpointer = await checkpointerFor(job);
  const common = { model: chatModel(job), systemPrompt: job.instructions };
  const tools = job.tools.map(({ name, description, parameters }) =>
    tool((args) => callTool(name, args), { name, description, schema: parameters as Schema }),
  );
  const interruptOn = Object.fromEntries(job.tools.map((spec) => [spec.name, gateOf(job, spec)]));
  const gated = { ...common, tools, middleware: [humanInTheLoopMiddleware({ interruptOn })] };
  if (!job.settings.delegate) return createAgent({ ...gated, checkpointer });

  // With no checkpointer of its own, the sub-agent saves into its caller's, and its interrupts rise to it.
  const specialist = createAgent(gated);
  const ask = async (args: unknown) =>
    (await specialist.invoke(userSays(String((args as Args).input)))).messages.at(-1)?.text;
  return createAgent({ ...common, tools: [tool(ask, { ...DELEGATE, schema: TASK })], checkpointer });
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
async function reply(request: Open<HITLRequest>): Promise<Reply[]> {
  const made = (await decide(callsOf(request))).decisions;
  return made.every((decision) => decision !== null) ? [[request.id, { decisions: made.map(choiceOf) }]] : [];
}

await serve(async (job) => {
  const { graph } = await buildAgent(job);
  const answer = async (open: Open<HITLRequest>[]) => (await Promise.all(open.map(reply))).flat();
  const { open, state } = await advance<HITLRequest, BuiltInState>(job, graph, userSays(job.prompt), answer);
  return { pending: open.flatMap(callsOf), text: state.messages.at(-1)?.text };
});
