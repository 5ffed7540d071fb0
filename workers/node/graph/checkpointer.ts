// The checkpointer that `store` names, with each write announced as a mark.

import { type BaseCheckpointSaver, MemorySaver } from "@langchain/langgraph";
import { type Job, mark, variable } from "../service.ts";

async function open(store: string | undefined): Promise<BaseCheckpointSaver> {
  if (store === "memory") return new MemorySaver();
  if (store === "postgres") {
    const { PostgresSaver } = await import("@langchain/langgraph-checkpoint-postgres");
    const saver = PostgresSaver.fromConnString(variable("DATABASE_URL"));
    await saver.setup();
    return saver;
  }
  const { SqliteSaver } = await import("@langchain/langgraph-checkpoint-sqlite");
  return SqliteSaver.fromConnString(`${variable("KILLPOINT_STATE")}/checkpoints.sqlite`);
}

/** The mark comes before the write, so a scenario that holds the one holds the other. */
function marked(saver: BaseCheckpointSaver): BaseCheckpointSaver {
  const put = saver.put.bind(saver);
  const putWrites = saver.putWrites.bind(saver);
  saver.put = (...args) => mark("checkpoint", { write: "put" }).then(() => put(...args));
  saver.putWrites = (...args) => mark("checkpoint", { write: "putWrites" }).then(() => putWrites(...args));
  return saver;
}

let saver: BaseCheckpointSaver | undefined;

/** One for the life of the process, which is all the life that `store=memory` has. */
export async function checkpointerFor(job: Job): Promise<BaseCheckpointSaver> {
  saver ??= marked(await open(job.options.store));
  return saver;
}
