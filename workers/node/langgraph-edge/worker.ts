import { checkpointerFor } from "../graph/checkpointer.ts";
import { verdicts } from "../graph/review.ts";
import { advance } from "../graph/thread.ts";
import { type Pending, serve } from "../service.ts";
import { buildGraph, type State } from "./graph.ts";

await serve(async (job) => {
  const graph = buildGraph(job).compile({ checkpointer: await checkpointerFor(job) });
  const start = { messages: [{ role: "user", content: job.prompt }] };
  const { open, state } = await advance<Pending, State>(job, graph, start, verdicts);
  return { pending: open.map(({ value }) => value), text: state.messages.at(-1)?.text, refused: state.refused };
});
