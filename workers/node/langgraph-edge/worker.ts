import { checkpointerFor } from "../graph/checkpointer.ts";
import { verdicts } from "../graph/review.ts";
import { advance, userSays } from "../graph/thread.ts";
import { type Pending, serve } from "../service.ts";
import { buildGraph, type State } from "./graph.ts";

await serve(async (job) => {
  const graph = buildGraph(job).compile({ checkpointer: await checkpointerFor(job) });
  const { open, state } = await advance<Pending, State>(job, graph, userSays(job.prompt), verdicts);
  return { pending: open.map(({ value }) => value), text: state.messages.at(-1)?.text, refused: state.refused };
});
