/** The tool by which an agent reaches its sub-agent, when the job's `delegate` setting is on. */
export const DELEGATE = {
  name: "delegate",
  description: "Hand the task to the specialist.",
  schema: { type: "object" as const, properties: { input: { type: "string" as const } }, required: ["input"] },
};
