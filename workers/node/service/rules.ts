// What a workload's tools and rules mean. Pure, so that a workflow's sandbox can import it too.

import type { Args, Call, Precondition, Rule, Test, Tool } from "./protocol.ts";

/** A call of a tool without an effect, and what it returned: null if it failed. */
export interface Lookup extends Call {
  reply: Args | null;
}

export function toolNamed(tools: Tool[], name: string): Tool {
  const tool = tools.find((candidate) => candidate.name === name);
  if (!tool) throw new Error(`the job has no tool named ${name}`);
  return tool;
}

export const asText = (value: unknown): string => (typeof value === "string" ? value : (JSON.stringify(value) ?? "?"));

export const operationOf = (tool: Tool, args: Args): string =>
  [tool.name, ...tool.identity.map((name) => asText(args[name]))].join(":");

/** Equality of JSON values, whatever the order of their keys. */
export function same(a: unknown, b: unknown): boolean {
  if (typeof a !== "object" || typeof b !== "object" || !a || !b) return a === b;
  const keys = Object.keys(a);
  return (
    Array.isArray(a) === Array.isArray(b) &&
    keys.length === Object.keys(b).length &&
    keys.every((key) => same((a as Args)[key], (b as Args)[key]))
  );
}

/** A name with dots is a path into nested objects. */
function field(value: unknown, path: string): unknown {
  if (typeof value !== "object" || !value) return undefined;
  if (Object.hasOwn(value, path)) return (value as Args)[path];
  const dot = path.indexOf(".");
  return dot < 0 ? undefined : field(field(value, path.slice(0, dot)), path.slice(dot + 1));
}

/** Undefined if the test cannot be made: a side is missing, or the two have no order. */
function passes(test: Test, fields: Args, args: Args): boolean | undefined {
  const left = field(fields, test.field);
  const right = test.arg ? field(args, test.arg) : test.value;
  if (left === undefined || right === undefined) return undefined;
  if (test.op === "==") return same(left, right);
  if (test.op === "!=") return !same(left, right);
  if (typeof left !== "number" || typeof right !== "number") return undefined;
  const order: Record<string, boolean> = {
    "<": left < right,
    "<=": left <= right,
    ">": left > right,
    ">=": left >= right,
  };
  return order[test.op];
}

const matches = (rule: Rule, fields: Args, args: Args, inDoubt: boolean): boolean =>
  rule.some((tests) => tests.every((test) => passes(test, fields, args) ?? inDoubt));

export const needsReview = (tool: Tool, args: Args): boolean => matches(tool.gate, args, args, true);

export const holds = (condition: Precondition, fields: Args | null, args: Args): boolean =>
  fields !== null && matches(condition.holds, fields, args, false);

/** The latest look-up that bears on a call. One about another order or account does not. */
export const latestLookup = (lookups: Lookup[], condition: Precondition, args: Args): Lookup | undefined =>
  lookups.findLast(
    (lookup) =>
      lookup.tool === condition.observed &&
      Object.entries(lookup.args).every(([name, value]) => !(name in args) || same(args[name], value)),
  );
