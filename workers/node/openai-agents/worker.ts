import {
  type Agent,
  type AgentInputItem,
  RunState,
  type RunToolApprovalItem,
  run,
  setTracingDisabled,
  user,
} from "@openai/agents";
import { approves, decide, type Job, type Pending, serve } from "../service.ts";
import { load, save } from "../store.ts";
import { buildAgent } from "./agents.ts";
import { sessionOf } from "./session.ts";

setTracingDisabled(true);

type State = RunState<unknown, Agent>;

function callOf({ rawItem }: RunToolApprovalItem): Pending {
  if (rawItem.type !== "function_call") throw new Error(`unexpected approval request for a ${rawItem.type}`);
  const call = { id: rawItem.callId, tool: rawItem.name };
  try {
    return { ...call, args: JSON.parse(rawItem.arguments) };
  } catch {
    // The SDK also asks about a call whose arguments are no JSON.
    return { ...call, args: {} };
  }
}

async function runAgent(job: Job, agent: Agent, input: string | AgentInputItem[] | State) {
  const options = {
    session: job.shape.session === "kept" ? sessionOf(job) : undefined,
    context: job.shape.wrap === "hooks" ? { job: job.id } : undefined,
    ...(job.options.guardrail === "early" && { toolExecution: { preApprovalInputGuardrails: true } }),
  };
  if (job.options.stream !== "true") return run(agent, input, options);
  const result = await run(agent, input, { ...options, stream: true });
  for await (const _event of result);
  // The state and the interruptions are not final until then.
  await result.completed;
  return result;
}

async function resume(job: Job, agent: Agent, state: State) {
  const items = state.getInterruptions();
  const { decisions, retracted } = await decide(items.map(callOf));
  for (const [at, item] of items.entries()) {
    const decision = decisions[at];
    // The state hears both decisions, as it would if each click were applied when it came.
    if (retracted[at]) state.approve(item);
    if (decision && approves(decision)) state.approve(item, { alwaysApprove: decision.always });
    else if (decision) state.reject(item, { alwaysReject: decision.always, message: decision.text ?? undefined });
  }
  return runAgent(job, agent, state).catch((error) => {
    // The state knows which tools ran and which session write is owed, so the next resume starts from it.
    if (job.shape.session === "kept") save(job, state.toString());
    throw error;
  });
}

async function advance(job: Job, agent: Agent) {
  const saved = load(job);
  if (saved === undefined) return runAgent(job, agent, job.prompt);
  const state = await RunState.fromString(agent, saved);
  if (job.message) {
    return runAgent(job, agent, [...(job.shape.session === "kept" ? [] : state.history), user(job.message)]);
  }
  // The SDK refuses to run a state that has reached its end, unless that still owes its session a write.
  const { currentStep, pendingSessionWrite } = JSON.parse(saved);
  return currentStep?.type === "next_step_final_output" && !pendingSessionWrite ? undefined : resume(job, agent, state);
}

await serve(async (job) => {
  const result = await advance(job, await buildAgent(job));
  if (!result) return { pending: [] };
  save(job, result.state.toString());
  const pending = result.interruptions.map(callOf);
  return { pending, text: pending.length > 0 ? undefined : result.finalOutput };
});
