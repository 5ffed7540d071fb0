import { createOpenAI } from "@ai-sdk/openai";
import { jsonSchema, ToolLoopAgent, tool } from "ai";
import { serve } from "../service/main.ts";
import type { Args } from "../service/protocol.ts";
import { needsReview, toolNamed } from "../service/rules.ts";
import { modelEndpoint, variable } from "../service/world.ts";
import { converse } from "./history.ts";

await serve(async (service) => {
  const { job } = service;
  const tools = job.tools.map(({ name, description, parameters }) => {
    const execute = (args: Args) => service.call(name, args);
    return [name, tool({ description, inputSchema: jsonSchema<Args>(parameters), execute })] as const;
  });
  const agent = new ToolLoopAgent({
    model: createOpenAI(modelEndpoint()).chat(job.model),
    instructions: job.instructions,
    tools: Object.fromEntries(tools),
    // Answer for every call: undefined also means "run it", and overrides a tool's needsApproval.
    toolApproval: ({ toolCall }) =>
      needsReview(toolNamed(job.tools, toolCall.toolName), toolCall.input as Args) ? "user-approval" : "not-applicable",
    experimental_toolApprovalSecret: job.options.signed === "true" ? variable("APPROVAL_SECRET") : undefined,
  });

  if (job.options.client === "ui") return (await import("./chat.ts")).chat(service, agent);
  if (job.options.stream === "true") return (await import("./stream.ts")).stream(service, agent);
  return converse(service, async (messages) => (await agent.generate({ messages })).responseMessages);
});
