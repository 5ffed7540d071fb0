// Takes one operation to its end, at most once: see "One call" in docs/service.md.

import { guarded, refusalOf } from "./guards.ts";
import type { Args, Call, Job, Result, Tool } from "./protocol.ts";
import { type Answer, type Effect, lookUp, send, statementAfter } from "./provider.ts";
import { operationOf } from "./rules.ts";
import { now, read, type Stored, sleep, write } from "./world.ts";

const MAX_SENDS = 3;
const MAX_RATE_LIMITS = 5;
/** Bounds the claims that a worker can lose to others. */
const MAX_ROUNDS = 32;

export interface Intent extends Call {
  state: "sending" | "unsent" | "blocked";
  /** Random, so that a worker knows its own write after a lost reply. */
  owner: string;
  /** When the key was first used, and when the last request went out. */
  first: number;
  last: number;
  reason?: string;
}

const COMPLETED: Result = { outcome: "completed" };
const UNKNOWN: Result = { outcome: "unknown" };
const RATE_LIMITED: Result = { outcome: "failed", reason: "rate_limited" };

/** Each step returns the operation's result, or nothing to start again from the stored intent. */
export class Sending {
  readonly #job: Job;
  readonly #tool: Tool;
  readonly #args: Args;
  readonly #operation: string;
  #stored: Stored<Intent> = { value: null, revision: 0 };
  #sends = 0;
  #rateLimits = 0;

  constructor(job: Job, tool: Tool, args: Args) {
    this.#job = job;
    this.#tool = tool;
    this.#args = args;
    this.#operation = operationOf(tool, args);
  }

  async run(): Promise<Result> {
    const keyed = guarded(this.#job, "key");
    if (keyed) this.#stored = await read("intents", this.#operation);
    for (let round = 0; round < MAX_ROUNDS; round++) {
      const intent = this.#stored.value;
      if (intent?.state === "blocked") return { outcome: "blocked", reason: intent.reason };
      const step = !keyed ? this.#sendBlindly() : intent?.state === "sending" ? this.#settle(intent) : this.#claim();
      const result = await step;
      if (result) return result;
    }
    return UNKNOWN;
  }

  async #claim(): Promise<Result | undefined> {
    if (this.#rateLimits >= MAX_RATE_LIMITS) return RATE_LIMITED;
    if (this.#sends >= MAX_SENDS) return { outcome: "failed", reason: "not_sent" };
    const time = await now();
    const refusal = await refusalOf(this.#job, this.#tool, this.#args);
    // A review may still come, and a decline is on record already.
    if (refusal?.outcome === "declined" || refusal?.reason === "not_reviewed") return refusal;
    const intent = { tool: this.#tool.name, args: this.#args, first: time, last: time };
    const won = await this.#swap({ ...intent, state: refusal ? "blocked" : "sending", reason: refusal?.reason });
    if (!won || refusal) return undefined;

    const answer = await this.#send(this.#args, this.#operation);
    if (answer.kind === "accepted") return this.#receipt(answer.effect);
    if (answer.kind === "refused") await this.#swap({ ...intent, state: "blocked", reason: answer.reason });
    if (answer.kind === "limited") {
      // Released before the wait, so that a death in it leaves nothing in doubt.
      await this.#swap({ ...intent, state: "unsent" });
      await this.#backOff(answer.waitMs);
    }
    return undefined;
  }

  async #settle(intent: Intent): Promise<Result | undefined> {
    const { key, key_ttl } = this.#job.provider;
    if ((await read("receipts", this.#operation)).value) return COMPLETED;
    const found = await lookUp(this.#job, this.#tool, intent.args);
    if (found?.[0]) return this.#reconcile(found[0]);

    const listed = await statementAfter(this.#job, this.#tool, intent.args, intent.last);
    if (listed?.[0]) return this.#reconcile(listed[0]);
    if (listed) {
      await this.#swap({ ...intent, state: "unsent" });
      return undefined;
    }

    const refusal = await refusalOf(this.#job, this.#tool, intent.args);
    const mayRetry = this.#sends < MAX_SENDS && this.#rateLimits < MAX_RATE_LIMITS;
    if (key && !refusal && mayRetry) {
      const last = await now();
      if (last - intent.first < key_ttl) return this.#sendAgain({ ...intent, last }, Boolean(found));
    }
    // Not `blocked` even if a guard refuses: a slow worker may yet send.
    return UNKNOWN;
  }

  /** After an empty look-up, an acceptance is first-hand. */
  async #sendAgain(intent: Intent, unseen: boolean): Promise<Result | undefined> {
    if (!(await this.#swap(intent))) return undefined;
    const answer = await this.#send(intent.args, this.#operation);
    if (answer.kind === "accepted") return unseen ? this.#receipt(answer.effect) : this.#reconcile(answer.effect);
    if (answer.kind === "limited") await this.#backOff(answer.waitMs);
    // A refusal proves nothing about the earlier request.
    return answer.kind === "refused" ? UNKNOWN : undefined;
  }

  async #sendBlindly(): Promise<Result | undefined> {
    const inDoubt = this.#sends > 0;
    if (this.#sends >= MAX_SENDS) return UNKNOWN;
    if (this.#rateLimits >= MAX_RATE_LIMITS) return inDoubt ? UNKNOWN : RATE_LIMITED;
    const refusal = await refusalOf(this.#job, this.#tool, this.#args);
    if (refusal) return inDoubt ? UNKNOWN : refusal;
    const answer = await this.#send(this.#args);
    if (answer.kind === "accepted") return this.#receipt(answer.effect);
    if (answer.kind === "refused") return inDoubt ? UNKNOWN : { outcome: "blocked", reason: answer.reason };
    if (answer.kind === "limited") await this.#backOff(answer.waitMs);
    return undefined;
  }

  async #send(args: Args, key?: string): Promise<Answer> {
    const answer = await send(this.#job, this.#tool, args, key);
    if (answer.kind === "limited") this.#rateLimits++;
    else this.#sends++;
    return answer;
  }

  async #backOff(ms: number): Promise<void> {
    if (this.#rateLimits < MAX_RATE_LIMITS) await sleep(ms);
  }

  /** Replaces the intent unless another worker has changed it. */
  async #swap(intent: Omit<Intent, "owner">): Promise<boolean> {
    const owner = `${process.pid}-${Math.random().toString(36).slice(2)}`;
    this.#stored = await write("intents", this.#operation, { ...intent, owner }, this.#stored.revision);
    return this.#stored.value?.owner === owner;
  }

  async #reconcile(effect: Effect): Promise<Result> {
    return guarded(this.#job, "receipt") ? this.#receipt(effect) : COMPLETED;
  }

  async #receipt({ id, status }: Effect): Promise<Result> {
    await write("receipts", this.#operation, { id, status, operation: this.#operation });
    return COMPLETED;
  }
}
