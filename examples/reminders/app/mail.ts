import { Resend } from "resend";

const resend = new Resend();

export type Reminder = { invoiceId: string; to: string; body: string };

const subject = (jobId: string, { invoiceId }: Reminder) => `Reminder for ${invoiceId} (ref. ${jobId})`;

/** Tries once to send the email. Returns its id, or nothing if another try may succeed. */
export async function send(jobId: string, reminder: Reminder): Promise<string | undefined> {
  const email = {
    from: "billing@example.com",
    to: reminder.to,
    subject: subject(jobId, reminder),
    text: reminder.body,
    tags: [{ name: "invoice", value: reminder.invoiceId }],
  };
  // The fix. Without a key that outlives the process, Resend takes each retry for a new email.
  const options = process.env.STABLE_KEYS === "on" ? { idempotencyKey: `reminder/${jobId}` } : {};
  const { data, error } = await resend.emails.send(email, options);
  const status = error?.statusCode ?? 0;
  const isRefused = status >= 400 && status < 500 && status !== 409 && status !== 429;
  if (isRefused) throw new Error(`cannot send: ${error?.message}`);
  return data?.id;
}

/** The id of this job's email, if it is among the recent ones. */
export async function find(jobId: string, reminder: Reminder): Promise<string | undefined> {
  const { data, error } = await resend.emails.list({ limit: 100 });
  if (!data) throw new Error(`cannot list emails: ${error.message}`);
  return data.data.find((email) => email.subject === subject(jobId, reminder))?.id;
}
