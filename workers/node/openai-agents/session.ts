// `session=kept`: the conversation, stored apart from the run's state. The SDK ships no session on disk.

import type { AgentInputItem, Session } from "@openai/agents";
import { type Job, markSession } from "../service.ts";
import { read, save } from "../store.ts";

export function sessionOf(job: Job): Session {
  const items = (): AgentInputItem[] => JSON.parse(read(job, "session") ?? "[]");
  const write = async (all: AgentInputItem[]) => {
    await markSession();
    save(job, JSON.stringify(all), "session");
  };
  return {
    getSessionId: async () => job.id,
    getItems: async (limit) => items().slice(limit === undefined ? 0 : -limit),
    addItems: (added) => write([...items(), ...added]),
    clearSession: () => write([]),
    async popItem() {
      const all = items();
      await write(all.slice(0, -1));
      return all.at(-1);
    },
  };
}
