// `schema=typed`: a tool's parameters as a zod schema, which coerces, fills defaults and transforms.

import { z } from "zod";
import type { Tool } from "./service.ts";

export function typed({ parameters, scales }: Tool) {
  const fields = Object.entries(parameters.properties).map(([name, { type, default: fallback }]) => {
    const kinds: Record<string, z.ZodType> = {
      string: z.string(),
      integer: z.coerce.number().int(),
      number: z.coerce.number(),
      boolean: z.boolean(),
    };
    let field = kinds[type] ?? z.unknown();
    if (fallback !== undefined) field = field.default(fallback);
    const factor = scales?.[name];
    return [name, factor ? field.transform((value) => Number(value) * factor) : field] as const;
  });
  return z.object(Object.fromEntries(fields));
}
