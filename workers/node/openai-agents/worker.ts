import {
  Agent,
  OpenAIProvider,
  RunState,
  type RunToolApprovalItem,
  run,
  setTracingDisabled,
  tool,
} from "@openai/agents";
import {
  approves,
  callTool,
  DELEGATE,
  decide,
  type Job,
  modelEndpoint,
  needsReview,
  type Pending,
  serve,
} from "../service.ts";
import { load, save } from "../store.ts";

setTracingDisabled(true);

async function buildAgent(job: Job): Promise<Agent> {
  const model = await new OpenAIProvider({ ...modelEndpoint(), useResponses: false }).getModel(job.model);
  const tools = job.tools.map((spec) =>
    tool({
      name: spec.name,
      description: spec.description,
      parameters: { required: [], ...spec.parameters, additionalProperties: true },
      strict: false,
      needsApproval: (_context, args) => needsReview(spec.name, args),
      execute: (args) => callTool(spec.name, args),
    }),
  );
  // The saved state refers to agents by name, so a rename strands it.
  const agent = new Agent({ name: "assistant", instructions: job.instructions, model, tools });
  if (!job.settings.delegate) return agent;
  const delegate = agent.asTool({ toolName: DELEGATE.name, toolDescription: DELEGATE.description });
  return agent.clone({ name: "manager", tools: [delegate] });
}

function callOf({ rawItem }: RunToolApprovalItem): Pending {
  if (rawItem.type !== "function_call") throw new Error(`unexpected approval request for a ${rawItem.type}`);
  return { id: rawItem.callId, tool: rawItem.name, args: JSON.parse(rawItem.arguments) };
}

await serve(async (job) => {
  const agent = await buildAgent(job);
  const saved = load(job);
  const state = saved === undefined ? undefined : await RunState.fromString(agent, saved);
  // The SDK refuses to run a state that has reached its end.
  if (state?.getInterruptions().length === 0) return { pending: [] };
  const items = state?.getInterruptions() ?? [];
  const { decisions } = await decide(items.map(callOf));
  for (const [at, item] of items.entries()) {
    const decision = decisions[at];
    if (decision && approves(decision)) state?.approve(item, { alwaysApprove: decision.always });
    else if (decision) state?.reject(item, { alwaysReject: decision.always, message: decision.text ?? undefined });
  }

  const input = state ?? job.prompt;
  const result =
    job.options.stream === "true" ? await (await import("./stream.ts")).stream(agent, input) : await run(agent, input);
  save(job, result.state.toString());
  const pending = result.interruptions.map(callOf);
  return { pending, text: pending.length > 0 ? undefined : result.finalOutput };
});
