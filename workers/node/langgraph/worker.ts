import { checkpointerFor } from "../graph/checkpointer.ts";
import { verdicts } from "../graph/review.ts";
import { advance, type Open } from "../graph/thread.ts";
import { callTool, decide, type Pending, serve, type Turn } from "../service.ts";
import { enterReview, reviewEntries } from "./entries.ts";
import { buildGraph } from "./graph.ts";

await serve(async (job) => {
  const observations: Turn["observations"] = {};
  const checkpointer = await checkpointerFor(job);
  const graph = buildGraph(job, checkpointer, { enterReview, commit: ({ tool, args }) => callTool(tool, args) });
  const calls = job.proposal.map((call, index) => ({ id: `call_${index + 1}`, ...call }));

  const { open } = await advance(job, graph, { calls }, async (open: Open<Pending>[]) => {
    const { decisions } = await decide(open.map(({ value }) => value));
    if (decisions.some((made) => made?.decision === "decline")) {
      observations.resume_with_false = await (await import("./probe.ts")).resumeWithFalse(job, checkpointer);
    }
    return verdicts(open);
  });
  observations.review_node_entries = reviewEntries();
  return { pending: open.map(({ value }) => value), observations };
});
