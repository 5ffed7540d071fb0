import { createOpenAI } from "@ai-sdk/openai";
import { jsonSchema, ToolLoopAgent, tool } from "ai";
import { type Args, callTool, modelEndpoint, needsReview, serve, variable } from "../service.ts";
import { converse } from "./history.ts";

await serve(async (job) => {
  const tools = job.tools.map(({ name, description, parameters }) => {
    const execute = (args: Args) => callTool(name, args);
    return [name, tool({ description, inputSchema: jsonSchema<Args>(parameters as object), execute })] as const;
  });
  const agent = new ToolLoopAgent({
    model: createOpenAI(modelEndpoint()).chat(job.model),
    instructions: job.instructions,
    tools: Object.fromEntries(tools),
    // Answer for every call: undefined also means "run it", and overrides a tool's needsApproval.
    toolApproval: async ({ toolCall }) =>
      (await needsReview(toolCall.toolName, toolCall.input)) ? "user-approval" : "not-applicable",
    experimental_toolApprovalSecret: job.options.signed === "true" ? variable("APPROVAL_SECRET") : undefined,
  });

  if (job.options.client === "ui") return (await import("./chat.ts")).chat(job, agent);
  if (job.options.stream === "true") return (await import("./stream.ts")).stream(job, agent);
  return converse(job, async (messages) => (await agent.generate({ messages })).responseMessages);
});
