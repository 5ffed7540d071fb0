// What an adapter sees of the product: its decisions, its tools and the job's outcome.

import { guarded, lookups, recordedReview } from "./guards.ts";
import {
  type Args,
  approves,
  type Call,
  type Decision,
  type Job,
  OUTCOMES,
  type Pending,
  type Report,
  type Result,
  type Tool,
} from "./protocol.ts";
import { fetchData } from "./provider.ts";
import { operationOf, toolNamed } from "./rules.ts";
import { type Intent, Sending } from "./sending.ts";
import { fieldsOf, list, mark } from "./world.ts";

/** Where a run of the SDK stopped. */
export interface Turn {
  pending: Pending[];
  text?: string;
  /** Calls that the agent's own code kept from the service. */
  refused?: (Call & { reason: string })[];
}

export class Service {
  readonly job: Job;
  /** The delivered decisions, each overruled by the recorded review if there is one. */
  readonly decisions: Decision[];
  readonly observations: Report["observations"] = {};
  readonly #results = new Map<string, Result>();
  #queue: Promise<unknown> = Promise.resolve();

  static async open(job: Job): Promise<Service> {
    const decisions = [];
    for (const delivered of job.decisions) {
      const review = guarded(job, "review") ? await recordedReview(delivered.operation) : null;
      decisions.push(review ? { ...review, id: delivered.id } : delivered);
    }
    return new Service(job, decisions);
  }

  private constructor(job: Job, decisions: Decision[]) {
    this.job = job;
    this.decisions = decisions;
  }

  decisionFor(call: Pending): Decision | undefined {
    const operation = this.#operationOf(call);
    return this.decisions.findLast((made) => (made.id === null ? made.operation === operation : made.id === call.id));
  }

  /** The decisions whose ids name none of these calls. */
  strays(calls: { id: string }[]): (Decision & { id: string })[] {
    return this.decisions.flatMap(({ id, ...rest }) =>
      id === null || calls.some((call) => call.id === id) ? [] : [{ id, ...rest }],
    );
  }

  /** The body of every tool. It returns the text for the model. */
  call(name: string, args: Args): Promise<string> {
    const result = this.#queue.then(async () => {
      const tool = toolNamed(this.job.tools, name);
      await mark("tool", { tool: name, args });
      return tool.effect ? JSON.stringify(await this.#send(tool, args)) : this.#lookUp(tool, args);
    });
    this.#queue = result.catch(() => undefined);
    return result;
  }

  async report({ pending, text, refused = [] }: Turn): Promise<Report> {
    // An SDK that fails may leave a tool running.
    await this.#queue;
    await this.#sweep();
    const operations = new Map<string, Result>();
    const waiting: Result = pending.length > 0 ? { outcome: "paused" } : { outcome: "failed", reason: "not_run" };
    for (const made of this.decisions)
      operations.set(made.operation, approves(made) ? waiting : { outcome: "declined" });
    for (const call of refused) operations.set(this.#operationOf(call), { outcome: "blocked", reason: call.reason });
    for (const [operation, result] of this.#results) operations.set(operation, result);
    for (const call of pending) operations.set(this.#operationOf(call), waiting);

    const rank = ({ outcome }: Result) => OUTCOMES.indexOf(outcome);
    const [first] = [...operations.values()].sort((a, b) => rank(a) - rank(b));
    return {
      ...(first ?? { outcome: "declined", reason: "no_call" }),
      pending,
      operations: Object.fromEntries(operations),
      text,
      observations: this.observations,
    };
  }

  #operationOf({ tool, args }: Call): string {
    return operationOf(toolNamed(this.job.tools, tool), args);
  }

  async #lookUp(tool: Tool, args: Args): Promise<string> {
    const data = await fetchData(this.job, tool, args);
    lookups.push({ tool: tool.name, args, reply: data instanceof Error ? null : fieldsOf(data) });
    if (!(data instanceof Error)) return data;
    if (this.job.settings.tool_errors === "raise") throw data;
    return `Error: ${data.message}`;
  }

  async #send(tool: Tool, args: Args): Promise<Result> {
    const operation = operationOf(tool, args);
    const result = await new Sending(this.job, tool, args).run();
    if (this.#results.get(operation)?.outcome !== "completed") this.#results.set(operation, result);
    return result;
  }

  /** Learns the fate of the operations whose tool the SDK did not enter in this run. */
  async #sweep(): Promise<void> {
    if (!guarded(this.job, "key")) {
      for (const operation of Object.keys(await list("receipts")))
        this.#results.set(operation, { outcome: "completed" });
      return;
    }
    for (const [operation, { value: intent }] of Object.entries(await list<Intent>("intents"))) {
      if (intent && !this.#results.has(operation))
        await this.#send(toolNamed(this.job.tools, intent.tool), intent.args);
    }
  }
}
