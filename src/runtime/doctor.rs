//! What a run would use or install on this machine.

use anyhow::{Result, bail};
use serde::Serialize;

use super::cache;
use super::tools::{MONGODB, MYSQL, NODE, POSTGRES, PYTHON, REDIS, Tool, UV};

#[derive(Debug, Serialize)]
pub struct Check {
    pub name: String,
    pub ok: bool,
    pub detail: String,
}

/// Installs nothing.
pub async fn doctor() -> Vec<Check> {
    let mut found = vec![("cache", check_cache())];
    for tool in [&NODE, &PYTHON, &UV, &POSTGRES, &REDIS, &MYSQL, &MONGODB] {
        found.push((tool.name, check_tool(tool).await));
    }
    let check = |(name, result): (&str, Result<String>)| Check {
        name: name.into(),
        ok: result.is_ok(),
        detail: result.unwrap_or_else(|error| format!("{error:#}")),
    };
    found.into_iter().map(check).collect()
}

fn check_cache() -> Result<String> {
    let root = cache::root()?;
    let nearest = root.ancestors().find(|folder| folder.exists()).unwrap_or(&root);
    tempfile::tempfile_in(nearest).map_err(|error| cache::unwritable(&root, error))?;
    let disk = rustix::fs::statvfs(nearest)?;
    Ok(format!("{}, with {} MiB free", root.display(), disk.f_bavail.saturating_mul(disk.f_frsize) >> 20))
}

async fn check_tool(tool: &Tool) -> Result<String> {
    if let Some(program) = tool.on_machine().await? {
        return Ok(format!("{} at {}", program.version, program.path.display()));
    }
    let prefix = tool.prefix()?;
    if cache::is_intact(&prefix) {
        return Ok(format!("{} at {}", tool.pinned, prefix.join("bin").join(tool.programs[0]).display()));
    }
    if !cfg!(feature = "provision") {
        bail!(tool.lacking());
    }
    Ok(format!("{} will be installed from conda-forge when a run needs it", tool.pinned))
}
