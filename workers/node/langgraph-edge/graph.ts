import { AIMessage, SystemMessage, ToolMessage } from "@langchain/core/messages";
import { Annotation, END, interrupt, MessagesAnnotation, Send, START, StateGraph } from "@langchain/langgraph";
import { chatModel } from "../graph/model.ts";
import type { Verdict } from "../graph/review.ts";
import { type Call, callTool, type Job, needsReview, type Pending, post } from "../service.ts";

type Lookup = Call & { reply: string };
type Refusal = Pending & { reason: string };

const log = <T>() => Annotation<T[]>({ reducer: (old, added) => old.concat(added), default: () => [] });
const Channels = Annotation.Root({
  ...MessagesAnnotation.spec,
  lookups: log<Lookup>(),
  refused: log<Refusal>(),
  cleared: log<Pending>(),
  /** How many of those have been made. Their ids do not tell, since a later turn can use one again. */
  made: Annotation<number | undefined>,
});
export type State = typeof Channels.State;

const answer = ({ id, tool }: Pending, content: string) => new ToolMessage({ tool_call_id: id, name: tool, content });

function latestCalls({ messages }: State): Pending[] {
  const calls = messages.findLast((message) => AIMessage.isInstance(message))?.tool_calls ?? [];
  return calls.map(({ id, name, args }) => ({ id: id ?? "", tool: name, args }));
}

export function buildGraph(job: Job) {
  const hasEffect = (call: Pending) => job.tools.some(({ name, effect }) => effect && name === call.tool);
  const llm = chatModel(job).bindTools(
    job.tools.map(({ name, description, parameters }) => ({
      type: "function",
      function: { name, description, parameters },
    })),
  );

  const model = async ({ messages }: State) => ({
    messages: [await llm.invoke([new SystemMessage(job.instructions), ...messages])],
  });

  // A turn's look-ups all come before its effects, so the edge never judges by an older one.
  const lookUp = async (state: State) => {
    const update = { messages: [] as ToolMessage[], lookups: [] as Lookup[] };
    for (const call of latestCalls(state).filter((call) => !hasEffect(call))) {
      const text = await callTool(call.tool, call.args);
      update.messages.push(answer(call, text));
      update.lookups.push({ tool: call.tool, args: call.args, reply: text });
    }
    return update;
  };

  const route = async (call: Pending, looks: Lookup[]) => {
    const { reason } = await post<{ reason: string | null }>("/unmet", { ...call, looks });
    if (reason) return new Send("refuse", { ...call, reason });
    return new Send((await needsReview(call.tool, call.args)) ? "review" : "clear", call);
  };
  const edge = async (state: State) => {
    const effects = latestCalls(state).filter(hasEffect);
    return effects.length > 0 ? Promise.all(effects.map((call) => route(call, state.lookups))) : "model";
  };

  const refuse = (call: Refusal) => ({
    messages: [answer(call, JSON.stringify({ outcome: "blocked", reason: call.reason }))],
    refused: [call],
  });
  const clear = (call: Pending) => ({ cleared: [call] });
  const review = (call: Pending) => {
    const { approved, args = call.args, text } = interrupt<Pending, Verdict>(call);
    return approved
      ? clear({ ...call, args })
      : { messages: [answer(call, text ?? "The reviewer declined this call.")] };
  };

  // The branches join here, so the model is not asked until every call of the turn has its answer.
  const commit = async (state: State) => {
    const calls = state.cleared.slice(state.made);
    return {
      made: state.cleared.length,
      messages: await Promise.all(calls.map(async (call) => answer(call, await callTool(call.tool, call.args)))),
    };
  };

  const policy = job.shape.wrap === "retry" ? { retryPolicy: { initialInterval: 0, jitter: false } } : {};
  return new StateGraph(Channels)
    .addNode("model", model, policy)
    .addNode("look_up", lookUp)
    .addNode("refuse", refuse)
    .addNode("review", review, policy)
    .addNode("clear", clear)
    .addNode("commit", commit, policy)
    .addEdge(START, "model")
    .addConditionalEdges("model", (state) => (latestCalls(state).length > 0 ? "look_up" : END), ["look_up", END])
    .addConditionalEdges("look_up", edge, ["refuse", "review", "clear", "model"])
    .addEdge("refuse", "commit")
    .addEdge("review", "commit")
    .addEdge("clear", "commit")
    .addEdge("commit", "model");
}
