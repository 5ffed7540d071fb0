/** For the `catch` of an import that only one option's lockfile has. Without a `catch`, the bundler demands it. */
export function notInstalled(cause: unknown): never {
  throw new Error("the adapter's lockfile lacks a package that this option needs", { cause });
}
