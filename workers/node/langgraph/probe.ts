// Finds out what this LangGraph release does with `Command({resume: false})`, on a copy of the thread.

import { type BaseCheckpointSaver, Command, isInterrupted, MemorySaver } from "@langchain/langgraph";
import { threadOf } from "../graph/thread.ts";
import { errorName, type Job } from "../service.ts";
import { buildGraph } from "./graph.ts";

async function copyOf(job: Job, original: BaseCheckpointSaver): Promise<MemorySaver> {
  const copy = new MemorySaver();
  for await (const { config, parentConfig, checkpoint, metadata, pendingWrites = [] } of original.list(threadOf(job))) {
    const parent = parentConfig ?? { configurable: { ...config.configurable, checkpoint_id: undefined } };
    if (metadata) await copy.put(parent, checkpoint, metadata);
    for (const [task, writes] of Map.groupBy(pendingWrites, ([task]) => task)) {
      await copy.putWrites(
        config,
        writes.map(([, channel, value]) => [channel, value]),
        task,
      );
    }
  }
  return copy;
}

/** The name of the error, or else `declined`, `paused` or `committed`. */
export async function resumeWithFalse(job: Job, checkpointer: BaseCheckpointSaver): Promise<string> {
  let committed = false;
  const graph = buildGraph(job, await copyOf(job, checkpointer), {
    enterReview: async () => {},
    commit: async () => {
      committed = true;
    },
  });
  try {
    const state = await graph.invoke(new Command<false, never, never>({ resume: false }), threadOf(job));
    if (committed) return "committed";
    return isInterrupted(state) ? "paused" : "declined";
  } catch (error) {
    return errorName(error);
  }
}
