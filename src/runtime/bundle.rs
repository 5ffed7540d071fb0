//! Bundles a Node worker with esbuild, since finding and reading modules is most of its start-up.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;
use tokio::process::Command;

use super::language::Runtime;
use super::tools::NODE;
use super::{cache, installer, lock, npm, packages};
use crate::support::place::Place;

const ESBUILD: &str = "lockfiles/esbuild";

const OPTIONS: [&str; 10] = [
    "--bundle",
    "--platform=node",
    "--format=esm",
    "--target=node22",
    "--minify",
    // Workers report the names of the errors that they catch.
    "--keep-names",
    // Node prints the whole line on which an uncaught error was thrown.
    "--line-limit=200",
    "--legal-comments=none",
    "--log-level=error",
    // CommonJS packages call `require` for Node's own modules.
    "--banner:js=import{createRequire as killpointRequire}from'node:module';\
     const require=killpointRequire(import.meta.url);",
];

/// Everything but the sources and the packages that decides what a bundle holds.
pub fn recipe() -> String {
    let esbuild = Place::embedded(ESBUILD).join("package.json").read().unwrap_or_default();
    OPTIONS.join(" ") + &String::from_utf8_lossy(&esbuild)
}

/// Which word of the command is its script.
pub fn script(command: &[String]) -> Result<usize> {
    let is_script = |word: &String| {
        !word.starts_with('-') && [".ts", ".mts", ".cts", ".js", ".mjs", ".cjs"].iter().any(|end| word.ends_with(end))
    };
    let is_preload =
        |at: usize| at > 0 && ["--import", "--require", "-r", "--loader"].contains(&command[at - 1].as_str());
    (0..command.len())
        .find(|&at| is_script(&command[at]) && !is_preload(at))
        .context("`bundle` needs a JavaScript or TypeScript file in `command`")
}

/// The bundle lies beside its script, so that paths from `import.meta` still lead to the same files.
pub fn output(script: &str) -> String {
    format!("{script}.bundle.mjs")
}

pub async fn build(packages: &Path, folder: &Path, script: &str) -> Result<()> {
    let mut command = Command::new(esbuild().await?);
    command.current_dir(folder).arg(Path::new(".").join(script)).arg(format!("--outfile={}", output(script)));
    command.args(OPTIONS).args(native(packages)?.iter().map(|name| format!("--external:{name}")));
    let built = installer::run(command).await;
    built.with_context(|| format!("cannot bundle {script} (--no-bundle runs it as it is)")).map(drop)
}

async fn esbuild() -> Result<PathBuf> {
    let lock = lock::read(Runtime::Node, &Place::embedded(ESBUILD))?;
    let root = packages::install(Runtime::Node, &NODE.provide().await?, &lock, "esbuild").await?.root;
    // npm installs only the build for this machine.
    let build = std::fs::read_dir(root.join("node_modules/@esbuild")).into_iter().flatten().flatten().next();
    let Some(build) = build else {
        // To npm that build is optional, so a failed download is no error. The next run tries again.
        let _ = std::fs::remove_dir_all(&root);
        anyhow::bail!("npm installed no esbuild for this machine: check the network, or pass --no-bundle");
    };
    Ok(build.path().join("bin/esbuild"))
}

/// The packages that hold native code, or that choose among such packages by platform.
fn native(root: &Path) -> Result<BTreeSet<String>> {
    let files = cache::files(&root.join("node_modules")).unwrap_or_default();
    let addons = files.iter().filter_map(|(path, _)| path.to_str()).filter(|path| path.ends_with(".node"));
    let mut names: BTreeSet<String> = addons.map(package_of).collect();
    let tree: Value = serde_json::from_slice(&std::fs::read(root.join("package-lock.json"))?)?;
    let choosers = npm::entries(&tree, "packages").filter(|(path, package)| {
        !path.is_empty() && npm::entries(package, "optionalDependencies").any(|(name, _)| names.contains(name))
    });
    let choosers: Vec<_> = choosers.map(|(path, _)| package_of(path)).collect();
    names.extend(choosers);
    Ok(names)
}

fn package_of(path: &str) -> String {
    let inside = path.rsplit("node_modules/").next().unwrap_or(path);
    inside.split('/').take(if inside.starts_with('@') { 2 } else { 1 }).collect::<Vec<_>>().join("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_script_is_neither_a_preloaded_module_nor_an_argument() {
        let command = ["node", "--import", "./setup.js", "worker.ts", "config.js"].map(String::from);
        assert_eq!(script(&command).unwrap(), 3);
        assert!(script(&command[..3]).is_err());
    }

    #[test]
    fn a_file_belongs_to_the_innermost_package() {
        assert_eq!(package_of("a/prebuilds/x.node"), "a");
        assert_eq!(package_of("a/node_modules/@b/c/x.node"), "@b/c");
    }
}
