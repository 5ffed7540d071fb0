// Runs a job's LangGraph thread as far as it can go.

import { Command, type StateSnapshot } from "@langchain/langgraph";
import type { Job } from "../service.ts";

export const threadOf = (job: Job) => ({
  configurable: { thread_id: job.id },
  // LangGraph's default, `async`, lets a send overtake the checkpoint that holds its approval.
  durability: (job.options.durability ?? "sync") as "sync" | "async" | "exit",
});

export const userSays = (content: string) => ({ messages: [{ role: "user", content }] });

type Thread = ReturnType<typeof threadOf>;

/** What a compiled graph and a LangChain agent have in common. */
interface Graph {
  getState(thread: Thread): Promise<StateSnapshot>;
  invoke(input: never, thread: Thread): Promise<unknown>;
  stream(input: never, thread: Thread & { streamMode: "messages" }): Promise<AsyncIterable<unknown>>;
}

/** An interrupt's id and its answer. A bare answer would go to whichever interrupt is open by then. */
export type Reply = [id: string, answer: unknown];

type Answer<Request> = (open: Open<Request>[]) => Reply[] | Promise<Reply[]>;

export interface Open<Request> {
  id: string;
  value: Request;
}

/** An interrupt that has its answer stays listed until all those of its step have. */
const openIn = <Request>({ tasks }: StateSnapshot) => tasks.flatMap((task) => task.interrupts) as Open<Request>[];

export async function advance<Request, State>(job: Job, graph: Graph, start: object, answer: Answer<Request>) {
  const thread = threadOf(job);
  const before = await graph.getState(thread);
  const open = openIn<Request>(before);
  // Null carries on from the last checkpoint, as after a death in a node.
  let input: object | null = null;
  if (job.task === "start" && before.createdAt === undefined) input = start;
  else if (job.message) input = userSays(job.message);
  else if (open.length > 0) {
    const replies = await answer(open);
    if (replies.length > 0) input = new Command({ resume: Object.fromEntries(replies) });
  }

  if (job.options.stream === "true") {
    for await (const _chunk of await graph.stream(input as never, { ...thread, streamMode: "messages" }));
  } else {
    await graph.invoke(input as never, thread);
  }
  const after = await graph.getState(thread);
  return { open: openIn<Request>(after), state: after.values as State };
}
