import { hash } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import type { Agent } from "@mastra/core/agent";
import { type Args, approves, type Decision, decide, type Job, type Pending, serve } from "../service.ts";
import { buildAgent, runOptions } from "./agents.ts";

const CLAIM_POLL_MS = 21_000;

type Suspended = Pending & { runId: string; toolCallId: string };
type Pause = { toolName?: string; args?: unknown; suspendPayload?: unknown };

/** The pause of a sub-agent, or of a tool that suspends by itself, is the payload of the call above it. */
const innermost = (pause: Pause): Pause => (pause.suspendPayload ? innermost(pause.suspendPayload) : pause);

async function suspended(agent: Agent, job: Job): Promise<Suspended[]> {
  const { runs } = await agent.listSuspendedRuns({ threadId: job.id });
  return runs.flatMap(({ runId, toolCalls }) =>
    toolCalls.map(({ toolCallId = "", ...pause }) => {
      const { toolName = "", args } = innermost(pause);
      // All the calls of a sub-agent wait under the id of its delegation.
      const id = job.shape.nesting === "flat" ? toolCallId : `${toolCallId}:${hash("sha256", JSON.stringify([args]))}`;
      return { runId, toolCallId, id, tool: toolName, args: args as Args };
    }),
  );
}

const streams = (job: Job) => job.options.stream === "true";

async function say(agent: Agent, job: Job, text: string) {
  // A recovery must know the id of the job's own run.
  const options = { ...runOptions(job), runId: job.message ? undefined : job.id };
  if (!streams(job)) return agent.generate(text, options);
  return (await agent.stream(text, options)).getFullOutput();
}

/**
 * `approveToolCall` and `declineToolCall` are these calls with the answer filled in. As in Mastra's
 * documentation, they name the run and leave its options to the SDK.
 */
async function resume(agent: Agent, job: Job, { runId, toolCallId }: Suspended, decision: Decision) {
  const answer = { approved: approves(decision), ...(decision.text && { reason: decision.text }) };
  const options = { runId, toolCallId };
  if (!streams(job)) return agent.resumeGenerate(answer, options);
  return (await agent.resumeStream(answer, options)).getFullOutput();
}

/** A resume claims its run. If its worker died, the claim can be taken over after a minute. */
async function recover(agent: Agent, job: Job) {
  for (;;) {
    try {
      // Older releases have no such method.
      return await (await agent.recoverResume?.({ ...runOptions(job), runId: job.id }))?.getFullOutput();
    } catch (error) {
      const { id = "" } = error as { id?: string };
      if (/^AGENT_RESUME_(RUN_FINISHED|NOTHING_TO_RECOVER|NO_SNAPSHOT_FOUND)$/.test(id)) return undefined;
      if (id !== "AGENT_RESUME_ALREADY_CLAIMED") throw error;
      await setTimeout(CLAIM_POLL_MS);
    }
  }
}

await serve(async (job) => {
  const agent = await buildAgent(job);
  let pending = await suspended(agent, job);
  const message = job.task === "start" && pending.length === 0 ? job.prompt : job.message;
  let output = message ? await say(agent, job, message) : undefined;
  if (!message && pending.length === 0) output = await recover(agent, job);
  // A resume answers one call, and each decision is given once.
  const given = new Set<string>();
  for (;;) {
    if (output?.error) throw output.error;
    if (output) pending = await suspended(agent, job);
    const { decisions } = await decide(pending);
    const at = decisions.findIndex((decision) => decision && !given.has(JSON.stringify(decision)));
    const [call, decision] = [pending[at], decisions[at]];
    if (!call || !decision) return { pending, text: output?.text };
    given.add(JSON.stringify(decision));
    output = await resume(agent, job, call, decision);
  }
});
