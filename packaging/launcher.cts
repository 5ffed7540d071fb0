#!/usr/bin/env node
// Starts the binary in this platform's package. Signals go on to it, and its exit is this process's exit.

const { spawn }: typeof import("node:child_process") = require("node:child_process");

function binary(): string {
  const name = `killpoint-${process.platform}-${process.arch}`;
  try {
    return require.resolve(`${name}/killpoint`);
  } catch {
    console.error(
      `error: the package ${name} is not installed. Install killpoint again, with its optional dependencies. ` +
        "It has builds for Linux with glibc and for macOS, on x64 and arm64.",
    );
    process.exit(2);
  }
}

const [file, args] = [binary(), process.argv.slice(2)];
// From Node 22.15 on, the binary takes this process's place.
process.execve?.(file, [file, ...args], process.env);

const child = spawn(file, args, { stdio: "inherit" });
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
  // A terminal sends Ctrl-C to both processes, and a second one would end the run without its report.
  process.on(signal, () => (signal === "SIGINT" && process.stdin.isTTY) || child.kill(signal));
}
child.on("exit", (code, signal) => {
  if (signal === null) process.exit(code);
  process.removeAllListeners(signal);
  process.kill(process.pid, signal);
});
