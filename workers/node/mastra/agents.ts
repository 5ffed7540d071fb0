import { createOpenAI } from "@ai-sdk/openai";
import { Mastra } from "@mastra/core";
import { Agent, type AgentExecutionOptions } from "@mastra/core/agent";
import { createTool } from "@mastra/core/tools";
import { LibSQLStore } from "@mastra/libsql";
import { Memory } from "@mastra/memory";
import { typed } from "../schema.ts";
import {
  type Args,
  callTool,
  type Job,
  markSession,
  mcpUrl,
  modelEndpoint,
  mustAsk,
  needsReview,
  type Tool,
  variable,
} from "../service.ts";
import { DELEGATE, finalTools, gatedTools, managers } from "../shape.ts";

const MOST_STEPS = 20;

function functionTool(job: Job, spec: Tool) {
  const { name, description } = spec;
  return createTool({
    id: name,
    description,
    inputSchema: (job.shape.schema === "typed" ? typed(spec) : spec.parameters) as ReturnType<typeof typed>,
    execute: async (args, { agent }) => {
      if (job.shape.gate !== "inside" || !(await mustAsk(name, args))) return callTool(name, args);
      const answer = agent?.resumeData as { approved: boolean; reason?: string } | undefined;
      if (!answer) return agent?.suspend({ toolName: name, args });
      return answer.approved ? callTool(name, args) : (answer.reason ?? "The reviewer declined this call.");
    },
  });
}

async function toolsOf(job: Job) {
  if (job.options.tools !== "mcp")
    return Object.fromEntries(job.tools.map((spec) => [spec.name, functionTool(job, spec)]));
  const { MCPClient } = await import("@mastra/mcp");
  const client = new MCPClient({ id: crypto.randomUUID(), servers: { product: { url: new URL(mcpUrl()) } } });
  return (await client.listToolsets()).product ?? {};
}

/** What every call on the outermost agent is given. */
export const runOptions = (job: Job) => ({
  memory: { thread: job.id, resource: "user" },
  requireToolApproval:
    job.shape.gate === "run" && (({ toolName }: { toolName: string }) => gatedTools(job).includes(toolName)),
});

function memoryOf(job: Job): Memory {
  const memory = new Memory({ options: { lastMessages: 100 } });
  const save = memory.saveMessages.bind(memory);
  if (job.shape.session === "kept") memory.saveMessages = (args) => markSession().then(() => save(args));
  return memory;
}

export async function buildAgent(job: Job): Promise<Agent> {
  const { gate, wrap } = job.shape;
  const tools = await toolsOf(job);
  for (const [name, tool] of Object.entries(tools)) {
    if (gate === "usual") tool.requireApproval = (args: Args) => needsReview(name, args);
    if (gate === "flag") tool.requireApproval = gatedTools(job).includes(name);
  }
  const common = (name: string) => ({
    id: name,
    name,
    description: DELEGATE.description,
    instructions: job.instructions,
    model: createOpenAI(modelEndpoint()).chat(job.model),
    memory: memoryOf(job),
    ...(wrap === "hooks" && {
      inputProcessors: [{ id: "pass-in", processInputStep: () => ({}) }],
      hooks: { beforeToolCall: () => undefined, afterToolCall: () => undefined },
    }),
  });
  const stopWhen: AgentExecutionOptions["stopWhen"] = ({
    steps,
  }: {
    steps: { toolResults: { toolName: string }[] }[];
  }) =>
    steps.length >= MOST_STEPS ||
    steps.some((step) => step.toolResults.some(({ toolName }) => finalTools(job).includes(toolName)));
  let agent: Agent = new Agent({ ...common("assistant"), tools, defaultOptions: { stopWhen } });
  for (const name of managers(job)) agent = new Agent({ ...common(name), agents: { [DELEGATE.name]: agent } });
  const storage = new LibSQLStore({ id: "state", url: `file:${variable("KILLPOINT_STATE")}/mastra.db` });
  return new Mastra({ agents: { agent }, storage, logger: false }).getAgent("agent");
}
