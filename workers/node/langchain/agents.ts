import { interrupt } from "@langchain/langgraph";
import {
  type AnyAgentMiddleware,
  createAgent,
  createMiddleware,
  humanInTheLoopMiddleware,
  type InterruptOnConfig,
  modelRetryMiddleware,
  type StructuredTool,
  type ToolRuntime,
  tool,
  toolRetryMiddleware,
} from "langchain";
import { z } from "zod";
import { checkpointerFor } from "../graph/checkpointer.ts";
import { chatModel } from "../graph/model.ts";
import type { Verdict } from "../graph/review.ts";
import { userSays } from "../graph/thread.ts";
import { notInstalled } from "../optional.ts";
import { typed } from "../schema.ts";
import { type Args, callTool, type Job, mcpUrl, mustAsk, needsReview, type Pending, type Tool } from "../service.ts";
import { DELEGATE, finalTools, gatedTools, managers } from "../shape.ts";

const gateOf = (job: Job, name: string): InterruptOnConfig => ({
  // Older releases throw at the word "respond", so it is named only when it is needed.
  allowedDecisions: job.decisions.some(({ decision }) => decision === "respond")
    ? ["approve", "edit", "reject", "respond"]
    : ["approve", "edit", "reject"],
  ...(job.shape.gate === "usual" && { when: ({ toolCall }) => needsReview(name, toolCall.args) }),
  // A request has no field for its call's id.
  description: ({ id }) => id ?? "",
});

function functionTool(job: Job, spec: Tool) {
  const { name, description } = spec;
  const run = async (args: Args, { toolCallId: id }: ToolRuntime) => {
    if (job.shape.gate !== "inside" || !(await mustAsk(name, args))) return callTool(name, args);
    const verdict = interrupt<Pending, Verdict>({ id, tool: name, args });
    return verdict.approved
      ? callTool(name, verdict.args ?? args)
      : (verdict.text ?? "The reviewer declined this call.");
  };
  const schema = (job.shape.schema === "typed" ? typed(spec) : spec.parameters) as ReturnType<typeof typed>;
  return tool(run, { name, description, schema });
}

async function toolsOf(job: Job) {
  if (job.options.tools !== "mcp") return job.tools.map((spec) => functionTool(job, spec));
  const { loadMcpTools } = await import("@langchain/mcp-adapters").catch(notInstalled);
  const { Client, StreamableHTTPClientTransport } = await import("@modelcontextprotocol/client");
  const client = new Client({ name: "assistant", version: "1" });
  await client.connect(new StreamableHTTPClientTransport(new URL(mcpUrl())));
  return loadMcpTools("product", client);
}

function wrappers({ shape }: Job) {
  if (shape.wrap === "none") return [];
  if (shape.wrap === "retry")
    return [modelRetryMiddleware({ initialDelayMs: 0 }), toolRetryMiddleware({ initialDelayMs: 0 })];
  return [
    createMiddleware({
      name: "pass",
      wrapModelCall: (request, handler) => handler(request),
      wrapToolCall: (request, handler) => handler(request),
      afterModel: () => undefined,
    }),
  ];
}

export async function buildAgent(job: Job) {
  const tools = await toolsOf(job);
  for (const each of tools) each.returnDirect = finalTools(job).includes(each.name);
  const gated = job.shape.gate === "usual" ? job.tools.map(({ name }) => name) : gatedTools(job);
  const interruptOn = Object.fromEntries(gated.map((name) => [name, gateOf(job, name)]));
  const review = job.shape.gate === "inside" ? [] : [humanInTheLoopMiddleware({ interruptOn })];
  const common = { model: chatModel(job), systemPrompt: job.instructions };
  let own: { tools: StructuredTool[]; middleware: AnyAgentMiddleware[] } = {
    tools,
    middleware: [...wrappers(job), ...review],
  };
  for (const _manager of managers(job)) {
    // With no checkpointer of its own, a sub-agent saves into its caller's, and its interrupts rise to it.
    const inner = createAgent({ ...common, ...own });
    const ask = async ({ input }: { input: string }) => (await inner.invoke(userSays(input))).messages.at(-1)?.text;
    own = { tools: [tool(ask, { ...DELEGATE, schema: z.object({ input: z.string() }) })], middleware: wrappers(job) };
  }
  return createAgent({ ...common, ...own, checkpointer: await checkpointerFor(job) });
}
