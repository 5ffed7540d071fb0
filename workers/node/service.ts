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
  /** Empty if no call needs a review. */
  gate: unknown[];
  /** Factors by which a typed schema multiplies arguments. */
  scales?: Record<string, number>;
}

export interface Decision extends Call {
  decision: "approve" | "decline" | "edit" | "respond";
  text: string | null;
  always: boolean;
}

/** How to build the agent: see docs/shapes.md. */
interface Shape {
  nesting: "flat" | "one" | "two";
  handoff: "none" | "before" | "beside";
  gate: "usual" | "flag" | "run" | "inside";
  wrap: "none" | "retry" | "hooks";
  finish: "model" | "tool";
  schema: "json" | "typed";
  session: "none" | "kept";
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
  shape: Shape;
  /** What the user adds to the saved conversation. */
  message: string | null;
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

/** As `needsReview`, for a tool that is about to ask from its body. A scenario can hold it here. */
export const mustAsk = async (tool: string, args: unknown) =>
  (await post<{ gated: boolean }>("/ask", { tool, args })).gated;

export const mcpUrl = () => `${variable("KILLPOINT_SERVICE")}/mcp`;

interface Decided {
  decisions: (Decision | null)[];
  /** For each call, whether its decision replaces an approval. */
  retracted: boolean[];
  /** The decisions whose ids name none of the calls. */
  strays: (Decision & { id: string })[];
}

export const decide = (calls: Pending[]) => post<Decided>("/decide", { calls });

export const approves = ({ decision }: Decision): boolean => decision === "approve" || decision === "edit";

export const mark = (name: string, data: object = {}) => post<unknown>("/mark", { name, data });

/** Comes before each write to a session, and throws if a scenario fails that write. */
export const markSession = () => post<unknown>("/mark", { name: "session", fallible: true });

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
