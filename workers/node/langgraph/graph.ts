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
import type { Call, Job, Pending } from "../service/protocol.ts";
import { needsReview, toolNamed } from "../service/rules.ts";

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
  const gate = ({ calls }: typeof State.State) =>
    calls.map((call) => new Send(needsReview(toolNamed(job.tools, call.tool), call.args) ? "review" : "commit", call));

  const graph = new StateGraph(State)
    .addNode("review", review, { ends: ["commit"] })
    .addNode("commit", commit)
    .addConditionalEdges(START, gate, ["review", "commit"]);
  if (!job.settings.delegate) return graph.compile({ checkpointer });
  return new StateGraph(State)
    .addNode("delegate", graph.compile())
    .addEdge(START, "delegate")
    .compile({ checkpointer });
}
