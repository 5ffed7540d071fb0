// The job's agents. The saved state refers to them by name, so a rename strands it.

import {
  Agent,
  type FunctionTool,
  getAllMcpTools,
  MCPServerStreamableHttp,
  OpenAIProvider,
  retryPolicies,
  ToolGuardrailFunctionOutputFactory,
  tool,
} from "@openai/agents";
import { typed } from "../schema.ts";
import { callTool, type Job, mcpUrl, modelEndpoint, needsReview, type Tool } from "../service.ts";
import { DELEGATE, finalTools, gatedTools, managers } from "../shape.ts";

const TRIP_NOTHING = [{ name: "pass", execute: async () => ({ tripwireTriggered: false, outputInfo: null }) }];
const ALLOW_ALL = [{ name: "pass", run: async () => ToolGuardrailFunctionOutputFactory.allow() }];

const gateOf = (job: Job, name: string) =>
  job.shape.gate === "flag"
    ? gatedTools(job).includes(name)
    : (_context: unknown, args: unknown) => needsReview(name, args);

function functionTool(job: Job, spec: Tool) {
  const isGuarded = job.shape.wrap === "hooks" || job.options.guardrail === "early";
  const common = {
    name: spec.name,
    description: spec.description,
    needsApproval: gateOf(job, spec.name),
    execute: (args: unknown) => callTool(spec.name, args),
    ...(isGuarded && { inputGuardrails: ALLOW_ALL, outputGuardrails: ALLOW_ALL }),
  };
  if (job.shape.schema === "typed") return tool({ ...common, parameters: typed(spec) });
  return tool({
    ...common,
    parameters: { required: [], ...spec.parameters, additionalProperties: true },
    strict: false,
  });
}

/** The SDK has no approval setting for a server that it calls itself, so the gate goes on the converted tools. */
async function mcpTools(job: Job) {
  const server = new MCPServerStreamableHttp({ name: "product", url: mcpUrl() });
  await server.connect();
  return ((await getAllMcpTools([server])) as FunctionTool[]).map((each) => {
    const gate = gateOf(job, each.name);
    return { ...each, needsApproval: typeof gate === "function" ? gate : async () => gate };
  });
}

export async function buildAgent(job: Job): Promise<Agent> {
  const { handoff, wrap } = job.shape;
  const provider = new OpenAIProvider({ ...modelEndpoint(), useResponses: job.options.api === "responses" });
  const retry = () => ({ maxRetries: 2, backoff: { initialDelayMs: 0 }, policy: retryPolicies.providerSuggested() });
  const called = (name: string) => (job.options.names === "same" ? "specialist" : name);
  const plain = new Agent({
    name: "specialist",
    instructions: job.instructions,
    model: await provider.getModel(job.model),
    ...(wrap === "retry" && { modelSettings: { retry: retry() } }),
    ...(wrap === "hooks" && { inputGuardrails: TRIP_NOTHING, outputGuardrails: TRIP_NOTHING }),
  });
  let agent = plain.clone({
    name: handoff === "before" ? "specialist" : called("assistant"),
    tools: job.options.tools === "mcp" ? await mcpTools(job) : job.tools.map((spec) => functionTool(job, spec)),
    handoffs: handoff === "beside" ? [plain] : [],
    ...(job.shape.finish === "tool" && { toolUseBehavior: { stopAtToolNames: finalTools(job) } }),
  });
  if (handoff === "before") agent = plain.clone({ name: called("front"), handoffs: [agent] });
  for (const name of managers(job)) {
    const delegate = agent.asTool({ toolName: DELEGATE.name, toolDescription: DELEGATE.description });
    agent = plain.clone({ name: called(name), tools: [delegate] });
  }
  return agent;
}
