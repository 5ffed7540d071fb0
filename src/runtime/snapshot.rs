//! Options that make Node itself start sooner.

use std::os::unix::fs::MetadataExt;

use anyhow::Result;
use tokio::process::Command;

use super::tools::Program;
use super::{cache, installer};

/// V8's options for a process that lives for a fraction of a second. They need a snapshot of their
/// own, since V8 refuses code that was compiled under other options.
const SHORT_LIFE: [&str; 8] = [
    // Room enough to end before most collections.
    "--min-semi-space-size=32",
    "--initial-old-space-size=512",
    // The compile cache holds only what was compiled before the script ran.
    "--no-lazy",
    // Optimised code would be ready too late to repay its compilation.
    "--no-maglev",
    "--no-turbofan",
    "--no-wasm-dynamic-tiering",
    "--no-wasm-tier-up",
    // A new seed for V8's hash tables guards only against hostile keys, and means rebuilding each table.
    "--no-rehash-snapshot",
];

/// Makes glibc take its heap in huge pages and keep it, which spares a start many of its page faults.
/// Other C libraries ignore the variable.
pub const FEWER_FAULTS: (&str, &str) = (
    "GLIBC_TUNABLES",
    "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=0x1000000:\
     glibc.malloc.mmap_threshold=0x2000000:glibc.malloc.trim_threshold=0x10000000",
);

/// Starts Node from a snapshot of an empty script: its own modules, compiled under [`SHORT_LIFE`], and no
/// package or worker state. Some builds, conda-forge's among them, otherwise compile those at every
/// start. A Node that cannot do this gets no options.
pub async fn options(node: &Program) -> Vec<String> {
    take(node).await.unwrap_or_default()
}

async fn take(node: &Program) -> Result<Vec<String>> {
    let state = format!("{:?}", (&node.path, &node.version, node.path.metadata()?.mtime(), SHORT_LIFE));
    let folder = cache::root()?.join("snapshots").join(cache::key([state]));
    let mut options = SHORT_LIFE.map(String::from).to_vec();
    options.push(format!("--snapshot-blob={}", folder.join("node.blob").display()));
    cache::ensure(&folder, async {
        cache::prune_beside(&folder);
        std::fs::write(folder.join("empty.cjs"), "")?;
        for args in [&["--build-snapshot", "empty.cjs"][..], &["empty.cjs"]] {
            let mut command = Command::new(&node.path);
            command.args(&options).args(args).current_dir(&folder).env_clear();
            installer::run(command).await?;
        }
        Ok(())
    })
    .await?;
    Ok(options)
}
