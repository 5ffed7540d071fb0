// `stream=true`: the same conversation, streamed from the model.

import type { Agent, ToolSet } from "ai";
import type { Job, Turn } from "../service.ts";
import { converse } from "./history.ts";

export function stream<Tools extends ToolSet>(job: Job, agent: Agent<never, Tools>): Promise<Turn> {
  return converse(job, async (messages) => {
    const result = await agent.stream({ messages });
    // A stream reports its failure as a part. Unless that is thrown, half an answer gets saved.
    for await (const part of result.stream) if (part.type === "error") throw part.error;
    return result.responseMessages;
  });
}
