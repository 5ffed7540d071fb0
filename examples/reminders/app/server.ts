// POST /jobs {prompt}   GET /jobs/ID   POST /jobs/ID/review {reviewId, approved}

import { randomUUID } from "node:crypto";
import { createServer, type IncomingMessage } from "node:http";
import { json } from "node:stream/consumers";
import { z } from "zod";
import { advance, sentEmail } from "./agent.ts";
import { db } from "./db.ts";

function runInBackground(id: string) {
  advance(id).catch((error) => {
    console.error(error);
    db.prepare("UPDATE jobs SET state = ? WHERE id = ? AND state = 'working'").run(
      sentEmail(id) ? "sent" : "error",
      id,
    );
  });
}

async function route(request: IncomingMessage): Promise<[status: number, body: unknown]> {
  const [, resource, id = "", action] = request.url?.split("/") ?? [];
  if (resource === "health") return [200, { ok: true }];
  if (request.method === "POST" && request.url === "/jobs") {
    const { prompt } = z.object({ prompt: z.string() }).parse(await json(request));
    const created = randomUUID();
    const messages = JSON.stringify([{ role: "user", content: prompt }]);
    db.prepare("INSERT INTO jobs VALUES (?, 'working', ?, 'null')").run(created, messages);
    runInBackground(created);
    return [202, { id: created }];
  }
  const job = db.prepare("SELECT state, review FROM jobs WHERE id = ?").get(id);
  if (resource !== "jobs" || !job) return [404, { error: "not found" }];
  if (action !== "review") return [200, { state: job.state, review: JSON.parse(String(job.review)) }];

  const { reviewId, approved } = z.object({ reviewId: z.string(), approved: z.boolean() }).parse(await json(request));
  const answer = { role: "tool", content: [{ type: "tool-approval-response", approvalId: reviewId, approved }] };
  const { changes } = db
    .prepare(`UPDATE jobs SET state = 'working', review = 'null', messages = json_insert(messages, '$[#]', json(?))
              WHERE id = ? AND review ->> 'id' = ?`)
    .run(JSON.stringify(answer), id, reviewId);
  if (!changes) return [409, { error: "this review is not open" }];
  runInBackground(id);
  return [202, { id }];
}

createServer(async (request, response) => {
  const [status, body] = await route(request).catch((error): [number, unknown] => [400, { error: String(error) }]);
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
}).listen(Number(process.env.PORT ?? 3000), "127.0.0.1");

// A restart picks up the jobs that it interrupted.
for (const { id } of db.prepare("SELECT id FROM jobs WHERE state = 'working'").all()) runInBackground(String(id));
