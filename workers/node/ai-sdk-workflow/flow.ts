import { WorkflowAgent } from "@ai-sdk/workflow";
import { jsonSchema, type ModelMessage, tool } from "ai";
import type { Args, Job } from "../service.ts";
import { host } from "./host.ts";
import { HostModel } from "./model.ts";

async function callService(name: string, args: Args): Promise<string> {
  "use step";
  return host.killpoint.callTool(name, args);
}

async function isGated(name: string, args: Args): Promise<boolean> {
  "use step";
  return host.killpoint.needsReview(name, args);
}

/** One run takes the conversation to its end or to the next approval, and returns the new messages. */
export async function turn(job: Pick<Job, "model" | "instructions" | "tools" | "shape">, messages: ModelMessage[]) {
  "use workflow";
  const tools = job.tools.map((spec) => [
    spec.name,
    tool({
      description: spec.description,
      inputSchema: jsonSchema<Args>(spec.parameters as object),
      needsApproval: job.shape.gate === "flag" ? spec.gate.length > 0 : (args) => isGated(spec.name, args),
      execute: (args) => callService(spec.name, args),
    }),
  ]);
  const agent = new WorkflowAgent({
    model: new HostModel(job.model),
    instructions: job.instructions,
    tools: Object.fromEntries(tools),
  });
  return (await agent.generate({ messages })).responseMessages;
}
