import { Resend } from "resend";

const resend = new Resend();

export type Reminder = { invoiceId: string; to: string; body: string };

const subject = (jobId: string, { invoiceId }: Reminder) => `Reminder for ${invoiceId} (ref. ${jobId})`;

/** Sends the email and returns its id. */
export async function send(jobId: string, reminder: Reminder): Promise<string> {
  const email = {
    from: "billing@example.com",
    to: reminder.to,
    subject: subject(jobId, reminder),
    text: reminder.body,
    tags: [{ name: "invoice", value: reminder.invoiceId }],
  };
  // The fix. Without a key that outlives the process, Resend takes each retry for a new email.
  const options = process.env.STABLE_KEYS === "on" ? { idempotencyKey: `reminder/${jobId}` } : {};
  for (let attempt = 1; ; attempt++) {
    const { data, error } = await resend.emails.send(email, options);
    if (data) return data.id;
    if (attempt === 3) throw new Error(`cannot send: ${error.message}`);
  }
}

/** The id of this job's email, if it is among the recent ones. */
export async function find(jobId: string, reminder: Reminder): Promise<string | undefined> {
  const { data, error } = await resend.emails.list({ limit: 100 });
  if (!data) throw new Error(`cannot list emails: ${error.message}`);
  return data.data.find((email) => email.subject === subject(jobId, reminder))?.id;
}
