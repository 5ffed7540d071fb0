// Puts the workload's records into the app's database, and reads its receipts.

import { json } from "node:stream/consumers";
import { db } from "../app/db.ts";

type Invoice = { status: string };

function save(record: string, { status }: Invoice) {
  db.prepare("INSERT OR REPLACE INTO invoices VALUES (?, ?)").run(record.replace("invoices/", ""), status);
}

if (process.argv[2] === "setup") {
  const { records } = (await json(process.stdin)) as { records: Record<string, Invoice> };
  for (const [record, invoice] of Object.entries(records)) save(record, invoice);
} else if (process.argv[2] === "change") {
  const { record, value } = (await json(process.stdin)) as { record: string; value: Invoice };
  save(record, value);
} else {
  console.log(JSON.stringify(db.prepare("SELECT email_id AS id FROM reminders").all()));
}
