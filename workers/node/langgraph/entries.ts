// Counts the entries of the review node over all of a job's workers, one byte for each.

import { mark, variable } from "../service.ts";

const fs = process.getBuiltinModule("node:fs");
const tally = () => `${variable("KILLPOINT_STATE")}/review-entries`;

export function enterReview(): Promise<unknown> {
  fs.appendFileSync(tally(), ".");
  return mark("review");
}

export const reviewEntries = (): number => fs.statSync(tally(), { throwIfNoEntry: false })?.size ?? 0;
