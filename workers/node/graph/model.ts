import { ChatOpenAI } from "@langchain/openai";
import type { Job } from "../service/protocol.ts";
import { modelEndpoint } from "../service/world.ts";

export function chatModel(job: Job): ChatOpenAI {
  const { baseURL, apiKey } = modelEndpoint();
  // The default of six retries outlasts a worker's timeout. The other SDKs make two.
  return new ChatOpenAI({ model: job.model, apiKey, configuration: { baseURL }, maxRetries: 2 });
}
