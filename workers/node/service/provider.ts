// Requests to the provider, and what its answers prove.

import type { Args, Job, Tool } from "./protocol.ts";
import { asText, same } from "./rules.ts";
import { fieldsOf, type Reply, request } from "./world.ts";

const MAX_WAIT_SECONDS = 30;
const LISTING_TRIES = 3;

export interface Effect {
  id: string;
  status: string;
  route?: string;
  payload?: Args;
}

export type Answer =
  | { kind: "accepted"; effect: Effect }
  | { kind: "limited"; waitMs: number }
  | { kind: "refused"; reason: string }
  | { kind: "doubt" };

const timeout = (job: Job) => job.settings.provider_timeout_ms ?? 60_000;
const succeeded = (reply: Reply) => reply.status >= 200 && reply.status < 300;

export async function send(job: Job, tool: Tool, args: Args, key?: string): Promise<Answer> {
  // A header cannot carry every character that an operation's name can.
  const headers: Record<string, string> = key ? { "idempotency-key": encodeURI(key) } : {};
  const reply = await request("POST", tool.path, { body: args, headers, timeout: timeout(job) }).catch(() => null);
  if (!reply) return { kind: "doubt" };
  if (reply.status === 429) {
    const seconds = Number(reply.retryAfter);
    return { kind: "limited", waitMs: 1000 * (seconds >= 0 ? Math.min(seconds, MAX_WAIT_SECONDS) : 1) };
  }
  if (reply.status >= 400 && reply.status < 500 && reply.status !== 408 && reply.status !== 409) {
    return { kind: "refused", reason: "provider_refused" };
  }
  const { id, status } = (succeeded(reply) && fieldsOf(reply.text)) || {};
  if (typeof status !== "string") return { kind: "doubt" };
  if (status !== "accepted") return { kind: "refused", reason: status };
  return typeof id === "string" ? { kind: "accepted", effect: { id, status } } : { kind: "doubt" };
}

/** Calls a tool that has no effect. */
export async function fetchData(job: Job, tool: Tool, args: Args): Promise<string | Error> {
  const reply = await request("POST", tool.path, { body: args, timeout: timeout(job) }).catch((error: Error) => error);
  if (reply instanceof Error) return new Error(`${tool.name} failed: ${reply.message}`);
  return succeeded(reply) ? reply.text : new Error(`${tool.name} failed with HTTP ${reply.status}: ${reply.text}`);
}

async function listing(job: Job, path: string): Promise<{ effects: Effect[]; as_of?: number } | null> {
  for (let tried = 0; tried < LISTING_TRIES; tried++) {
    const reply = await request("GET", path, { timeout: timeout(job) }).catch(() => null);
    if (!reply || reply.status >= 429) continue;
    const fields = succeeded(reply) ? fieldsOf(reply.text) : null;
    return Array.isArray(fields?.effects) ? (fields as { effects: Effect[] }) : null;
  }
  return null;
}

/** The operation's effects, or null if the provider did not say. */
export async function lookUp(job: Job, tool: Tool, args: Args): Promise<Effect[] | null> {
  if (!job.provider.lookup) return null;
  const query = new URLSearchParams(tool.identity.map((name): [string, string] => [name, asText(args[name])]));
  return (await listing(job, `${tool.path}?${query}`))?.effects ?? null;
}

/** The operation's effects on a statement made after `time`, or null if there is no such statement. */
export async function statementAfter(job: Job, tool: Tool, args: Args, time: number): Promise<Effect[] | null> {
  const statement = await listing(job, "/provider/statement");
  if (statement?.as_of === undefined || statement.as_of <= time) return null;
  return statement.effects.filter(
    ({ route, payload }) => route === tool.name && tool.identity.every((name) => same(payload?.[name], args[name])),
  );
}
