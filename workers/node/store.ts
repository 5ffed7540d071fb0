// Keeps the state of an SDK that leaves its storage to the app.

import { type Job, variable } from "./service.ts";

// An `import` would evaluate the module's lazy exports, which a worker has no use for.
const fs = process.getBuiltinModule("node:fs");

const memory = new Map<string, string>();

const fileOf = (name: string) => `${variable("KILLPOINT_STATE")}/${name}.json`;

class PauseLost extends Error {
  override name = "PauseLost";
}

export function read(job: Job, name = job.id): string | undefined {
  const onDisk = job.options.store !== "memory" && fs.existsSync(fileOf(name));
  return onDisk ? fs.readFileSync(fileOf(name), "utf8") : memory.get(name);
}

/** The saved state. Only a job that is starting may have none. */
export function load(job: Job): string | undefined {
  const state = read(job);
  if (state === undefined && job.task === "resume") throw new PauseLost(`${job.id} has no saved state to resume`);
  return state;
}

/** The worker can die at any moment, and another may be reading. */
export function writeAtomically(file: string, text: string): void {
  const draft = `${file}.${process.pid}`;
  fs.writeFileSync(draft, text);
  fs.renameSync(draft, file);
}

export function save(job: Job, state: string, name = job.id): void {
  if (job.options.store === "memory") memory.set(name, state);
  else writeAtomically(fileOf(name), state);
}
