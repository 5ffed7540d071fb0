// A worker's life: fetch the job, run the SDK, report.

import type { Job, Report } from "./protocol.ts";
import { Service, type Turn } from "./service.ts";
import { ask } from "./world.ts";

type Run = (service: Service) => Promise<Turn>;

/** Some SDKs name their errors, and others only subclass `Error`. */
export function errorName(error: unknown): string {
  if (!(error instanceof Error)) return "Error";
  return error.name === "Error" ? error.constructor.name : error.name;
}

async function attempt(service: Service, run: Run): Promise<Report> {
  let turn: Turn;
  try {
    turn = await run(service);
  } catch (error) {
    console.error(error);
    const report = await service.report({ pending: [], text: error instanceof Error ? error.message : String(error) });
    return { ...report, outcome: "failed", reason: errorName(error) };
  }
  return service.report(turn);
}

export async function serve(run: Run): Promise<never> {
  for (let wait = true; wait; ) {
    const job = await ask<Job>("GET", "/job");
    if (job.protocol !== 1) {
      await ask("POST", "/abort", { message: `this worker speaks protocol 1, not ${job.protocol}` });
      break;
    }
    ({ wait } = await ask<{ wait: boolean }>("POST", "/outcome", await attempt(await Service.open(job), run)));
  }
  // Database pools and the SDKs' timers would keep the process alive.
  process.exit(0);
}
