// The messages of the worker protocol, version 1: see docs/protocol.md.

export type Args = Record<string, unknown>;

export interface Call {
  tool: string;
  args: Args;
}

/** A call that waits for a reviewer. */
export interface Pending extends Call {
  id: string;
}

export interface Test {
  field: string;
  op: string;
  value?: unknown;
  arg?: string | null;
}

/** Alternatives, each a list of tests that must all pass. */
export type Rule = Test[][];

export interface Precondition {
  name: string;
  reason: string;
  record: string | null;
  observed: string | null;
  holds: Rule;
}

/** A JSON Schema, of which the workers read only the property names. */
export type Parameters = { type: "object"; properties?: Record<string, object> };

export interface Tool {
  name: string;
  description: string;
  parameters: Parameters;
  path: string;
  effect: boolean;
  identity: string[];
  binds: string[];
  gate: Rule;
  preconditions: Precondition[];
}

export interface Decision extends Call {
  id: string | null;
  operation: string;
  decision: "approve" | "decline" | "edit" | "respond";
  text: string | null;
  always: boolean;
  expires: number | null;
}

export interface Job {
  protocol: number;
  id: string;
  task: "start" | "resume";
  model: string;
  instructions: string;
  prompt: string;
  tools: Tool[];
  proposal: Call[];
  provider: { key: boolean; lookup: boolean; key_ttl: number };
  decisions: Decision[];
  options: Record<string, string>;
  without: string[];
  settings: { tool_errors?: "text" | "raise"; provider_timeout_ms?: number; delegate?: boolean };
}

/** The outcomes of an operation. A job has the first one that any of its operations has. */
export const OUTCOMES = ["paused", "failed", "unknown", "blocked", "completed", "declined"] as const;

export interface Result {
  outcome: (typeof OUTCOMES)[number];
  reason?: string;
}

export interface Report extends Result {
  pending: Pending[];
  operations: Record<string, Result>;
  text?: string;
  observations: Record<string, string | number>;
}

export const approves = ({ decision }: Decision): boolean => decision === "approve" || decision === "edit";
