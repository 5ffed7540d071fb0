import {
  Annotation,
  type BaseCheckpointSaver,
  Command,
  interrupt,
  Send,
  START,
  StateGraph,
} from "@langchain/langgraph";
import type { Verdict } from "../graph/review.ts";
import { type Call, type Job, needsReview, type Pending } from "../service.ts";
import { managers } from "../shape.ts";

/** All that the graph does to the world. */
interface Effects {
  enterReview(): Promise<unknown>;
  commit(call: Call): Promise<unknown>;
}

const State = Annotation.Root({ calls: Annotation<Pending[]> });

export function buildGraph(job: Job, checkpointer: BaseCheckpointSaver, effects: Effects) {
  // A node runs again from its top on resume, so the send has a node of its own.
  const review = async (call: Pending) => {
    await effects.enterReview();
    const { approved, args = call.args } = interrupt<Pending, Verdict | false>(call) || { approved: false };
    return new Command({ goto: approved ? [new Send("commit", { ...call, args })] : [] });
  };
  const commit = async (call: Pending) => {
    await effects.commit(call);
    return {};
  };
  // The gate is an edge, whose choice is saved. Tested in the node, a looser gate would skip a decline.
  const route = async (call: Pending) =>
    new Send((await needsReview(call.tool, call.args)) ? "review" : "commit", call);
  const gate = ({ calls }: typeof State.State) => Promise.all(calls.map(route));

  const retryPolicy = job.shape.wrap === "retry" ? { initialInterval: 0, jitter: false } : undefined;
  const graph = new StateGraph(State)
    .addNode("review", review, { ends: ["commit"], retryPolicy })
    .addNode("commit", commit, { retryPolicy })
    .addConditionalEdges(START, gate, ["review", "commit"]);
  const above = (inner: Pick<typeof graph, "compile">, name: string) =>
    new StateGraph(State).addNode(name, inner.compile()).addEdge(START, name) as Pick<typeof graph, "compile">;
  return managers(job).reduce(above, graph).compile({ checkpointer });
}
