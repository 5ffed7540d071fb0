import { hash } from "node:crypto";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { createOpenAI } from "@ai-sdk/openai";
import type { ModelMessage } from "ai";
import { getRun, start } from "workflow/api";
import { converse } from "../ai-sdk/history.ts";
import { callTool, type Job, modelEndpoint, needsReview, serve, variable } from "../service.ts";
import { writeAtomically } from "../store.ts";
import { host } from "./host.ts";
import { startRuntime } from "./runtime.ts";

/** The id that `workflow build` gives to `turn` in flow.ts. */
const TURN = { workflowId: "workflow//./flow//turn" };

/** Notes each turn's run, so that a replacement waits for the recovered run and starts no second one. */
async function runTurn({ model, instructions, tools, shape }: Job, messages: ModelMessage[]): Promise<ModelMessage[]> {
  const note = `${variable("KILLPOINT_STATE")}/run-${hash("sha256", JSON.stringify(messages))}`;
  if (!existsSync(note))
    writeAtomically(note, (await start(TURN, [{ model, instructions, tools, shape }, messages])).runId);
  try {
    return await getRun<ModelMessage[]>(readFileSync(note, "utf8")).returnValue;
  } catch (error) {
    // A failed run is final, so the next resume needs a new one.
    rmSync(note, { force: true });
    throw (error as Error).cause ?? error;
  }
}

let runtime: Promise<void> | undefined;

await serve(async (job) => {
  host.killpoint = { callTool, needsReview, model: createOpenAI(modelEndpoint()).chat(job.model) };
  runtime ??= startRuntime();
  await runtime;
  return converse(job, (messages) => runTurn(job, messages));
});
