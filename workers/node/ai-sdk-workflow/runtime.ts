// Hosts the built flow for the Workflow SDK's local runtime, whose queue delivers over HTTP.

import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { getWorld } from "workflow/runtime";
import { variable } from "../service.ts";

const FLOW = new URL("./.well-known/workflow/v1/flow.mjs", import.meta.url).href;

/** Also takes up the runs that a dead worker left. */
export async function startRuntime(): Promise<void> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const base = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  process.env.WORKFLOW_LOCAL_BASE_URL = base;
  process.env.WORKFLOW_LOCAL_DATA_DIR = `${variable("KILLPOINT_STATE")}/workflow`;

  const { POST }: { POST(request: Request): Promise<Response> } = await import(FLOW);
  server.on("request", async (incoming, outgoing) => {
    const headers = incoming.headers as Record<string, string>;
    const response = await POST(
      new Request(base + incoming.url, { method: "POST", headers, body: await buffer(incoming) }),
    );
    outgoing.writeHead(response.status, Object.fromEntries(response.headers)).end(await response.text());
  });
  await (await getWorld()).start?.();
}
