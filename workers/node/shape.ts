// What the job's shape asks of any SDK's agent: see docs/shapes.md.

import type { Job } from "./service.ts";

/** The tool by which an agent reaches its sub-agent. */
export const DELEGATE = { name: "delegate", description: "Hand the task to the specialist." };

/** The names of the agents above the one with the tools, from the nearest up. */
export const managers = ({ shape }: Job) =>
  ({ flat: [], one: ["manager"], two: ["manager", "director"] })[shape.nesting];

export const gatedTools = (job: Job) => job.tools.filter(({ gate }) => gate.length > 0).map(({ name }) => name);

/** The tools whose result ends the run. */
export const finalTools = (job: Job) =>
  job.tools.filter(({ effect }) => effect && job.shape.finish === "tool").map(({ name }) => name);
