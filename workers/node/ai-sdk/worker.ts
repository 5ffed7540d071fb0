import { createOpenAI } from "@ai-sdk/openai";
import { hasToolCall, isStepCount, jsonSchema, ToolLoopAgent, type ToolSet, tool, wrapLanguageModel } from "ai";
import { notInstalled } from "../optional.ts";
import { typed } from "../schema.ts";
import { type Args, callTool, type Job, mcpUrl, modelEndpoint, needsReview, serve, variable } from "../service.ts";
import { finalTools, gatedTools } from "../shape.ts";
import { converse } from "./history.ts";

const MOST_STEPS = 20;

async function toolsOf(job: Job): Promise<ToolSet> {
  if (job.options.tools === "mcp") {
    const { createMCPClient } = await import("@ai-sdk/mcp").catch(notInstalled);
    return (await createMCPClient({ transport: { type: "http", url: mcpUrl() } })).tools();
  }
  const tools = job.tools.map((spec) => [
    spec.name,
    tool({
      description: spec.description,
      inputSchema: job.shape.schema === "typed" ? typed(spec) : jsonSchema<Args>(spec.parameters as object),
      execute: (args) => callTool(spec.name, args),
    }),
  ]);
  return Object.fromEntries(tools);
}

async function buildAgent(job: Job) {
  const { gate, wrap } = job.shape;
  const model = createOpenAI(modelEndpoint()).chat(job.model);
  const tools = await toolsOf(job);
  if (gate === "flag") for (const name of gatedTools(job)) Object.assign(tools[name] ?? {}, { needsApproval: true });
  return new ToolLoopAgent({
    model,
    instructions: job.instructions,
    tools,
    stopWhen: [isStepCount(MOST_STEPS), ...finalTools(job).map((name) => hasToolCall(name))],
    experimental_toolApprovalSecret: job.options.signed === "true" ? variable("APPROVAL_SECRET") : undefined,
    ...(gate === "usual" && {
      // Answer for every call: undefined also means "run it", and overrides a tool's needsApproval.
      toolApproval: async ({ toolCall }) =>
        (await needsReview(toolCall.toolName, toolCall.input)) ? "user-approval" : "not-applicable",
    }),
    ...(gate === "run" && {
      toolApproval: Object.fromEntries(gatedTools(job).map((name) => [name, "user-approval" as const])),
    }),
    ...(wrap === "hooks" && {
      model: wrapLanguageModel({ model, middleware: { transformParams: async ({ params }) => params } }),
      runtimeContext: { job: job.id },
      prepareCall: (call) => call,
      prepareStep: ({ messages }) => ({ messages }),
    }),
  });
}

await serve(async (job) => {
  const agent = await buildAgent(job);
  if (job.options.client === "ui") return (await import("./chat.ts")).chat(job, agent);
  return converse(job, async (messages) => {
    if (job.options.stream !== "true") return (await agent.generate({ messages })).responseMessages;
    const result = await agent.stream({ messages });
    // A stream reports its failure as a part. Unless that is thrown, half an answer gets saved.
    for await (const part of result.stream) if (part.type === "error") throw part.error;
    return result.responseMessages;
  });
});
