//! Options that make Node itself start sooner.

use std::os::unix::fs::MetadataExt;

use anyhow::Result;
use tokio::process::Command;

use super::tools::Program;
use super::{cache, installer};

/// Spares a short-lived worker most of its collections. It needs a snapshot of its own, since V8
/// refuses code that was compiled under other options.
const HEAP: &str = "--min-semi-space-size=32";

/// Starts Node from a snapshot of an empty script: its own modules, compiled under [`HEAP`], and no
/// package or worker state. Some builds, conda-forge's among them, otherwise compile those at every
/// start. A Node that cannot do this gets no options.
pub async fn options(node: &Program) -> Vec<String> {
    take(node).await.unwrap_or_default()
}

async fn take(node: &Program) -> Result<Vec<String>> {
    let state = format!("{:?}", (&node.path, &node.version, node.path.metadata()?.mtime(), HEAP));
    let folder = cache::root()?.join("snapshots").join(cache::key([state]));
    let options = vec![HEAP.to_owned(), format!("--snapshot-blob={}", folder.join("node.blob").display())];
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
