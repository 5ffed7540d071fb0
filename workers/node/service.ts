// A worker's side of the product service, which runs beside it: see docs/service.md.

// An `import` would evaluate the module's lazy exports, which loads the whole of fetch.
const http = process.getBuiltinModule("node:http");
const { json } = process.getBuiltinModule("node:stream/consumers");

export type Args = Record<string, unknown>;

export interface Call {
  tool: string;
  args: Args;
}

/** A call that waits for a reviewer. */
export interface Pending extends Call {
  id: string;
}

export interface Tool {
  name: string;
  description: string;
  parameters: { type: "object"; properties: Record<string, { type: string; default?: unknown }> };
  effect: boolean;
}

export interface Decision extends Call {
  decision: "approve" | "decline" | "edit" | "respond";
  text: string | null;
  always: boolean;
}

export interface Job {
  id: string;
  task: "start" | "resume";
  model: string;
  instructions: string;
  prompt: string;
  tools: Tool[];
  proposal: Call[];
  decisions: Decision[];
  options: Record<string, string>;
  settings: { delegate?: boolean };
}

/** Where a run of the SDK stopped. */
export interface Turn {
  pending: Pending[];
  text?: string;
  error?: string;
  /** Calls that the agent's own code kept from the service. */
  refused?: (Call & { reason: string })[];
  observations?: Record<string, string | number | undefined>;
}

/** The tool by which an agent reaches its sub-agent. */
export const DELEGATE = { name: "delegate", description: "Hand the task to the specialist." };

export function variable(name: string): string {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set: this worker must be started by killpoint`);
  return value;
}

/** Where a model client must connect. Left to its defaults, it would call the vendor. */
export const modelEndpoint = () => ({ baseURL: variable("OPENAI_BASE_URL"), apiKey: variable("OPENAI_API_KEY") });

export async function post<T>(route: string, body: object): Promise<T> {
  const response = await new Promise<InstanceType<typeof http.IncomingMessage>>((resolve, reject) => {
    const request = http.request(variable("KILLPOINT_SERVICE") + route, { method: "POST" }, resolve);
    request.on("error", reject).end(JSON.stringify(body));
  });
  const answer = await json(response);
  if (response.statusCode !== 200) throw new Error((answer as { error: string }).error);
  return answer as T;
}

/** The body of every tool. It returns the text for the model. */
export const callTool = async (tool: string, args: unknown) =>
  (await post<{ text: string }>("/call", { tool, args })).text;

export const needsReview = async (tool: string, args: unknown) =>
  (await post<{ gated: boolean }>("/gate", { tool, args })).gated;

/** The decision on each call, and the strays: those whose ids name none of the calls. */
export const decide = (calls: Pending[]) =>
  post<{ decisions: (Decision | null)[]; strays: (Decision & { id: string })[] }>("/decide", { calls });

export const approves = ({ decision }: Decision): boolean => decision === "approve" || decision === "edit";

export const mark = (name: string, data: object = {}) => post<unknown>("/mark", { name, data });

/** Some SDKs name their errors, and others only subclass `Error`. */
export function errorName(error: unknown): string {
  if (!(error instanceof Error)) return "Error";
  return error.name === "Error" ? error.constructor.name : error.name;
}

function failure(error: unknown): Turn {
  console.error(error);
  return { pending: [], error: errorName(error), text: error instanceof Error ? error.message : String(error) };
}

/** A worker's life: run the SDK for each job, and report. */
export async function serve(run: (job: Job) => Promise<Turn>): Promise<never> {
  let job = await post<Job | null>("/job", {});
  while (job) job = await post("/report", await run(job).catch(failure));
  // Database pools and the SDKs' timers would keep the process alive.
  process.exit(0);
}
