// The worker's connection to the world.

// An `import` would evaluate the module's lazy exports, which loads the whole of fetch.
const http = process.getBuiltinModule("node:http");
const agent = new http.Agent({ keepAlive: true });

const TRIES = 8;
const MAX_BODY = 16 << 20;

export interface Reply {
  status: number;
  text: string;
  retryAfter: string | undefined;
}

export interface Stored<T> {
  value: T | null;
  revision: number;
}

interface Extras {
  body?: unknown;
  headers?: Record<string, string>;
  timeout?: number;
}

export function variable(name: string): string {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set: this worker must be started by killpoint`);
  return value;
}

/** Where a model client must connect. Left to its defaults, it would call the vendor. */
export const modelEndpoint = () => ({ baseURL: variable("OPENAI_BASE_URL"), apiKey: variable("OPENAI_API_KEY") });

export const sleep = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));

/** The fields of a JSON object, or null for any other text. */
export function fieldsOf(text: string): Record<string, unknown> | null {
  try {
    const value = JSON.parse(text);
    return typeof value === "object" ? value : null;
  } catch {
    return null;
  }
}

/** One request, never repeated. It rejects unless a whole reply arrives. */
export function request(method: string, path: string, { body, headers, timeout }: Extras = {}): Promise<Reply> {
  return new Promise((resolve, reject) => {
    const outgoing = http.request(variable("KILLPOINT_URL") + path, {
      agent,
      method,
      timeout,
      headers: {
        authorization: `Bearer ${variable("KILLPOINT_TOKEN")}`,
        "content-type": "application/json",
        ...headers,
      },
    });
    outgoing.on("error", reject);
    outgoing.on("timeout", () => outgoing.destroy(new Error(`no answer in ${timeout} ms`)));
    outgoing.on("response", (incoming) => {
      let text = "";
      incoming.setEncoding("utf8");
      incoming.on("error", reject);
      incoming.on("data", (chunk: string) => {
        text += chunk;
        if (text.length > MAX_BODY) incoming.destroy(new Error("the reply is too large"));
      });
      incoming.on("end", () => {
        resolve({ status: incoming.statusCode ?? 0, text, retryAfter: incoming.headers["retry-after"] });
      });
    });
    outgoing.end(body === undefined ? undefined : JSON.stringify(body));
  });
}

/** A request outside the provider, which is safe to repeat. A 409 carries a record, so it is an answer. */
export async function ask<T>(method: string, path: string, body?: unknown): Promise<T> {
  let failure = "";
  for (let tried = 0; tried < TRIES; tried++) {
    if (tried > 1) await sleep(10 * tried);
    const reply = await request(method, path, { body }).catch((error: Error) => error);
    if (reply instanceof Error) {
      failure = reply.message;
      continue;
    }
    const fields = fieldsOf(reply.text);
    if (fields && (reply.status < 300 || reply.status === 409)) return fields as T;
    failure = `HTTP ${reply.status}: ${reply.text}`;
    if (reply.status >= 400 && reply.status < 500 && reply.status !== 429) break;
  }
  throw new Error(`${method} ${path} failed: ${failure}`);
}

const recordPath = (table: string, id: string) => `/records/${encodeURIComponent(table)}/${encodeURIComponent(id)}`;

export const read = <T>(table: string, id: string) => ask<Stored<T>>("GET", recordPath(table, id));

/** With a revision it is a compare-and-set. Either way the answer is the record as it now stands. */
export const write = <T>(table: string, id: string, value: T, revision?: number) =>
  ask<Stored<T>>("PUT", recordPath(table, id) + (revision === undefined ? "" : `?revision=${revision}`), value);

export const list = async <T>(table: string) =>
  (await ask<{ records: Record<string, Stored<T>> }>("GET", `/records/${table}`)).records;

export const mark = (name: string, body: object = {}) => ask<unknown>("POST", `/marks/${name}`, body);

export const now = async () => (await ask<{ now: number }>("GET", "/clock")).now;
