import { openai } from "@ai-sdk/openai";
import { type ModelMessage, ToolLoopAgent, tool } from "ai";
import { z } from "zod";
import { db } from "./db.ts";
import { find, type Reminder, send } from "./mail.ts";

export const sentEmail = (jobId: string) => db.prepare("SELECT email_id FROM reminders WHERE job_id = ?").get(jobId);

function noteEmail(jobId: string, emailId: string): boolean {
  try {
    db.prepare("INSERT OR IGNORE INTO reminders VALUES (?, ?)").run(jobId, emailId);
    return true;
  } catch (error) {
    console.error(error);
    return false;
  }
}

async function remind(jobId: string, reminder: Reminder): Promise<string> {
  if (sentEmail(jobId)) return "Sent.";
  for (let attempt = 1; attempt <= 3; attempt++) {
    // Before each try. If it is paid now, an earlier try may still have sent the email.
    const invoice = db.prepare("SELECT status FROM invoices WHERE id = ?").get(reminder.invoiceId);
    const isOverdue = invoice?.status === "overdue";
    const emailId = await (isOverdue ? send : find)(jobId, reminder);
    if (emailId && noteEmail(jobId, emailId)) return "Sent.";
    if (!emailId && !isOverdue) return "Not sent: the invoice is no longer overdue.";
  }
  throw new Error("cannot send: Resend does not answer");
}

/** Takes a job from its saved messages to its next review, or to its end. */
export async function advance(jobId: string): Promise<void> {
  const agent = new ToolLoopAgent({
    model: openai(process.env.MODEL ?? "gpt-4o-mini"),
    instructions: "You help a billing team to remind customers of overdue invoices.",
    tools: {
      send_reminder: tool({
        description: "Email a customer a reminder about one invoice.",
        inputSchema: z.object({ invoiceId: z.string(), to: z.string(), body: z.string() }),
        execute: (reminder) => remind(jobId, reminder),
      }),
    },
    toolApproval: { send_reminder: "user-approval" },
  });
  const saved = String(db.prepare("SELECT messages FROM jobs WHERE id = ?").get(jobId)?.messages);
  const before: ModelMessage[] = JSON.parse(saved);
  const result = await agent.generate({ messages: before });
  const messages = [...before, ...result.responseMessages];

  const request = result.content.find((part) => part.type === "tool-approval-request");
  const review = request && { id: request.approvalId, tool: request.toolCall.toolName, input: request.toolCall.input };
  db.prepare("UPDATE jobs SET state = ?, messages = ?, review = ? WHERE id = ? AND messages = ?").run(
    review ? "awaiting_review" : ending(jobId, messages),
    JSON.stringify(messages),
    JSON.stringify(review ?? null),
    jobId,
    saved,
  );
}

function ending(jobId: string, messages: ModelMessage[]): string {
  if (sentEmail(jobId)) return "sent";
  const results = messages.flatMap((message) => (message.role === "tool" ? message.content : []));
  const output = results.findLast((part) => part.type === "tool-result")?.output.type;
  if (output === "execution-denied") return "rejected";
  return output === "text" ? "skipped" : "error";
}
