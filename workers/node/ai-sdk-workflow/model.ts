import { WORKFLOW_DESERIALIZE, WORKFLOW_SERIALIZE } from "@workflow/serde";
import { host, type Model } from "./host.ts";

/**
 * Stands for the provider's model, which cannot cross into a step. A model's name could, but it
 * would be sent to Vercel's gateway.
 */
export class HostModel implements Model {
  readonly specificationVersion = "v4";
  readonly provider = "openai.chat";
  readonly supportedUrls = {};
  readonly modelId: string;

  constructor(modelId: string) {
    this.modelId = modelId;
  }

  static [WORKFLOW_SERIALIZE](model: HostModel) {
    return { modelId: model.modelId };
  }

  static [WORKFLOW_DESERIALIZE]({ modelId }: { modelId: string }) {
    return new HostModel(modelId);
  }

  doGenerate(options: Parameters<Model["doGenerate"]>[0]) {
    return host.killpoint.model.doGenerate(options);
  }

  doStream(options: Parameters<Model["doStream"]>[0]) {
    return host.killpoint.model.doStream(options);
  }
}
