import { ChatOpenAI } from "@langchain/openai";
import { type Job, modelEndpoint } from "../service.ts";

export function chatModel(job: Job): ChatOpenAI {
  const { baseURL, apiKey } = modelEndpoint();
  // The default of six retries outlasts a worker's timeout. The other SDKs make two.
  return new ChatOpenAI({ model: job.model, apiKey, configuration: { baseURL }, maxRetries: 2 });
}
