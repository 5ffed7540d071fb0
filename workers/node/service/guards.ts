// The checks that the service makes before each send.

import { type Args, approves, type Decision, type Job, type Precondition, type Result, type Tool } from "./protocol.ts";
import { fetchData } from "./provider.ts";
import { asText, holds, type Lookup, latestLookup, needsReview, operationOf, same, toolNamed } from "./rules.ts";
import { fieldsOf, now, read } from "./world.ts";

/** The look-ups that the agent made in this process. */
export const lookups: Lookup[] = [];

export const guarded = (job: Job, guard: string): boolean => !job.without.includes(guard);

export const recordedReview = async (name: string) => (await read<Decision>("reviews", name)).value;

const blocked = (reason: string): Result => ({ outcome: "blocked", reason });

async function reviewRefusal(job: Job, tool: Tool, args: Args): Promise<Result | undefined> {
  if (!["review", "binding", "expiry"].some((guard) => guarded(job, guard))) return undefined;
  const own = await recordedReview(operationOf(tool, args));
  const gated = needsReview(tool, args);
  const review = own ?? (gated ? await recordedReview(tool.name) : null);
  if (guarded(job, "review")) {
    if (review && !approves(review)) return { outcome: "declined" };
    if (!review && gated) return blocked("not_reviewed");
  }
  if (guarded(job, "binding") && own && !tool.binds.every((name) => same(own.args[name], args[name]))) {
    return blocked("proposal_mismatch");
  }
  if (guarded(job, "expiry") && review?.expires != null && (await now()) >= review.expires) {
    return blocked("approval_expired");
  }
  return undefined;
}

/**
 * The record or the reply that a precondition is about. A record is read once for all the guards,
 * so that none passes on an older value than the service has seen.
 */
async function subjectOf(
  job: Job,
  condition: Precondition,
  args: Args,
  records: Map<string, Args | null>,
): Promise<Args | null> {
  if (condition.observed) {
    const seen = latestLookup(lookups, condition, args);
    if (seen) return seen.reply;
    const reader = toolNamed(job.tools, condition.observed);
    const wanted = Object.entries(args).filter(([name]) => name in (reader.parameters.properties ?? args));
    const data = await fetchData(job, reader, Object.fromEntries(wanted));
    return data instanceof Error ? null : fieldsOf(data);
  }
  const [table = "", ...id] = (condition.record ?? "").split("/");
  const filled = id.join("/").replace(/\{([^}]+)\}/g, (_, name: string) => asText(args[name]));
  const key = `${table}/${filled}`;
  if (!records.has(key)) records.set(key, (await read<Args>(table, filled)).value);
  return records.get(key) ?? null;
}

/** Why the call may not be sent now, if there is a reason. */
export async function refusalOf(job: Job, tool: Tool, args: Args): Promise<Result | undefined> {
  const refusal = await reviewRefusal(job, tool, args);
  if (refusal) return refusal;
  const records = new Map<string, Args | null>();
  for (const condition of tool.preconditions) {
    if (guarded(job, condition.name) && !holds(condition, await subjectOf(job, condition, args, records), args)) {
      return blocked(condition.reason);
    }
  }
  return undefined;
}
