import { checkpointerFor } from "../graph/checkpointer.ts";
import { verdicts } from "../graph/review.ts";
import { advance, type Open } from "../graph/thread.ts";
import { serve } from "../service/main.ts";
import type { Pending } from "../service/protocol.ts";
import { enterReview, reviewEntries } from "./entries.ts";
import { buildGraph } from "./graph.ts";

await serve(async (service) => {
  const { job, observations } = service;
  const checkpointer = await checkpointerFor(job);
  const graph = buildGraph(job, checkpointer, { enterReview, commit: ({ tool, args }) => service.call(tool, args) });
  const calls = job.proposal.map((call, index) => ({ id: `call_${index + 1}`, ...call }));

  const { open } = await advance(job, graph, { calls }, async (open: Open<Pending>[]) => {
    if (open.some(({ value }) => service.decisionFor(value)?.decision === "decline")) {
      observations.resume_with_false = await (await import("./probe.ts")).resumeWithFalse(job, checkpointer);
    }
    return verdicts(service, open);
  });
  observations.review_node_entries = reviewEntries();
  return { pending: open.map(({ value }) => value) };
});
