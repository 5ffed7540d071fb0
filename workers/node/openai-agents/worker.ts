import {
  Agent,
  OpenAIProvider,
  RunState,
  type RunToolApprovalItem,
  run,
  setTracingDisabled,
  tool,
} from "@openai/agents";
import { DELEGATE } from "../service/delegate.ts";
import { serve } from "../service/main.ts";
import { type Args, approves, type Pending } from "../service/protocol.ts";
import { needsReview } from "../service/rules.ts";
import type { Service } from "../service/service.ts";
import { load, save } from "../service/store.ts";
import { modelEndpoint } from "../service/world.ts";

setTracingDisabled(true);

async function buildAgent(service: Service): Promise<Agent> {
  const { job } = service;
  const model = await new OpenAIProvider({ ...modelEndpoint(), useResponses: false }).getModel(job.model);
  const tools = job.tools.map((spec) =>
    tool({
      name: spec.name,
      description: spec.description,
      parameters: { properties: {}, required: [], ...spec.parameters, additionalProperties: true },
      strict: false,
      needsApproval: async (_context, args) => needsReview(spec, args as Args),
      execute: (args) => service.call(spec.name, args as Args),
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

await serve(async (service) => {
  const { job } = service;
  const agent = await buildAgent(service);
  const saved = load(job);
  const state = saved === undefined ? undefined : await RunState.fromString(agent, saved);
  // The SDK refuses to run a state that has reached its end.
  if (state?.getInterruptions().length === 0) return { pending: [] };
  for (const item of state?.getInterruptions() ?? []) {
    const decision = service.decisionFor(callOf(item));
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
