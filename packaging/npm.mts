// Lays out the npm packages in a folder: the launcher's, and this platform's with the binary.
// Usage: node npm.mts BINARY FOLDER

import { execFileSync } from "node:child_process";
import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { stripTypeScriptTypes } from "node:module";
import { join } from "node:path";

const PLATFORMS = ["linux-x64", "linux-arm64", "darwin-x64", "darwin-arm64"];

const [binary = "", folder = ""] = process.argv.slice(2);
const root = join(import.meta.dirname, "..");
const metadata = execFileSync("cargo", ["metadata", "--no-deps", "--format-version=1"], { cwd: root });
const { version, description, license } = JSON.parse(metadata.toString()).packages[0];

function lay(name: string, fields: object): string {
  const own = join(folder, name);
  mkdirSync(own, { recursive: true });
  writeFileSync(join(own, "package.json"), JSON.stringify({ name, version, description, license, ...fields }, null, 2));
  copyFileSync(join(root, "LICENSE"), join(own, "LICENSE"));
  return own;
}

const launcher = lay("killpoint", {
  bin: { killpoint: "launcher.cjs" },
  engines: { node: ">=18" },
  optionalDependencies: Object.fromEntries(PLATFORMS.map((platform) => [`killpoint-${platform}`, version])),
});
const source = readFileSync(join(import.meta.dirname, "launcher.cts"), "utf8");
writeFileSync(join(launcher, "launcher.cjs"), stripTypeScriptTypes(source), { mode: 0o755 });
copyFileSync(join(root, "README.md"), join(launcher, "README.md"));

const { platform, arch } = process;
const libc = platform === "linux" ? ["glibc"] : undefined;
const own = lay(`killpoint-${platform}-${arch}`, { os: [platform], cpu: [arch], libc, preferUnplugged: true });
copyFileSync(binary, join(own, "killpoint"));
