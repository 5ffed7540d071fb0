import { DatabaseSync } from "node:sqlite";

export const db = new DatabaseSync(process.env.DATABASE_FILE ?? "reminders.db", { timeout: 5000 });

db.exec(`
  CREATE TABLE IF NOT EXISTS invoices (id TEXT PRIMARY KEY, status TEXT NOT NULL);
  CREATE TABLE IF NOT EXISTS jobs (id TEXT PRIMARY KEY, state TEXT NOT NULL, messages TEXT NOT NULL, review TEXT);
  CREATE TABLE IF NOT EXISTS reminders (job_id TEXT PRIMARY KEY, email_id TEXT NOT NULL);
`);
