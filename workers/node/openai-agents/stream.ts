// `stream=true`: the same run, streamed from the model.

import { type Agent, type RunState, run } from "@openai/agents";

export async function stream(agent: Agent, input: string | RunState<unknown, Agent>) {
  const result = await run(agent, input, { stream: true });
  for await (const _event of result);
  // The state and the interruptions are not final until then.
  await result.completed;
  return result;
}
