import { checkpointerFor } from "../graph/checkpointer.ts";
import { verdicts } from "../graph/review.ts";
import { advance } from "../graph/thread.ts";
import { serve } from "../service/main.ts";
import type { Pending } from "../service/protocol.ts";
import { buildGraph, type State } from "./graph.ts";

await serve(async (service) => {
  const { job } = service;
  const graph = buildGraph(service).compile({ checkpointer: await checkpointerFor(job) });
  const start = { messages: [{ role: "user", content: job.prompt }] };
  const { open, state } = await advance<Pending, State>(job, graph, start, (open) => verdicts(service, open));
  return { pending: open.map(({ value }) => value), text: state.messages.at(-1)?.text, refused: state.refused };
});
