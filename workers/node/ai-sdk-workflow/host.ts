// `workflow build` bundles the steps apart from the worker, so they meet at a global.

import type { LanguageModel } from "ai";
import type * as service from "../service.ts";

export type Model = Extract<LanguageModel, { specificationVersion: "v4" }>;

export const host = globalThis as typeof globalThis & {
  killpoint: Pick<typeof service, "callTool" | "needsReview"> & { model: Model };
};
