//! Runs npm, uv and builds: with the user's proxies, certificates and registry settings, and never
//! for longer than the controller lives.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Result, anyhow};
use tokio::process::Command;

use crate::sandbox::process;

pub const TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// Signs in an installer's error, in lower case, and what they mean for the user.
const CAUSES: [(&[&str], &str); 3] = [
    (&["enospc", "no space left", "quota exceeded"], "the disk is full: free some space, or set KILLPOINT_CACHE"),
    (&["erofs", "read-only file system"], "a folder is read-only: set KILLPOINT_CACHE to a writable one"),
    (
        &[
            "econnrefused",
            "econnreset",
            " enotfound",
            "enotcached",
            "eai_again",
            "etimedout",
            "enetunreach",
            "error sending request",
            "download error",
            "network was disabled",
            "exit handler never called",
        ],
        "the registry cannot be reached: the first use needs the network, and later runs do not",
    ),
];

static WITHHELD: OnceLock<String> = OnceLock::new();

/// Keeps a secret variable from installers and builds, which get the rest of the user's environment.
pub fn withhold(variable: &str) {
    WITHHELD.get_or_init(|| variable.to_owned());
}

/// However the command ended.
pub async fn finish(mut command: Command) -> Result<process::Finished> {
    if let Some(variable) = WITHHELD.get() {
        command.env_remove(variable);
    }
    process::run(command, b"", TIMEOUT).await
}

/// The command's stdout.
pub async fn run(command: Command) -> Result<String> {
    let output = finish(command).await.and_then(process::Finished::success).map_err(explain)?;
    Ok(String::from_utf8_lossy(&output).into_owned())
}

/// Puts the likely cause before an installer's own words.
pub fn explain(error: anyhow::Error) -> anyhow::Error {
    let said = format!("{error:#}");
    let lower = said.to_lowercase();
    match CAUSES.iter().find(|(signs, _)| signs.iter().any(|sign| lower.contains(sign))) {
        Some((_, cause)) => anyhow!("{cause}\n{said}"),
        None => error,
    }
}

/// The user's PATH with these folders in front.
pub fn path_with(folders: &[&Path]) -> String {
    let mut parts: Vec<_> = folders.iter().map(|folder| folder.to_string_lossy().into_owned()).collect();
    parts.extend(std::env::var("PATH").ok().filter(|path| !path.is_empty()));
    parts.join(":")
}

/// The first executable of this name in a PATH.
pub fn find(name: &str, path: &str) -> Option<PathBuf> {
    let mut files = std::env::split_paths(path).filter_map(|folder| std::path::absolute(folder.join(name)).ok());
    files.find(|file| file.is_file() && rustix::fs::access(file, rustix::fs::Access::EXEC_OK).is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_holds_an_errors_code_is_not_that_error() {
        let blames_network = |said: &str| explain(anyhow!("{said}")).to_string().contains("cannot be reached");
        assert!(blames_network("npm error code ENOTFOUND"));
        assert!(!blames_network("No matching export for import \"KnowledgeNotFoundError\""));
    }
}
